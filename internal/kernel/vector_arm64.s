#include "go_asm.h"
#include "textflag.h"

// Go's assembler lacks most of NEON's arithmetic, so these are encodings, on
// four 32-bit lanes. WIDE, added to one, selects two 64-bit lanes.
#define WIDE    0x00400000
#define V_FADD  0x4E20D400
#define V_FMUL  0x6E20DC00
#define V_FMIN  0x4EA0F400
#define V_FMAX  0x4E20F400
#define V_FCMEQ 0x4E20E400
#define V_ADD   0x4EA08400
#define V_CMGT  0x4EA03400
#define V_CMHI  0x6EA03400

// These have no WIDE form.
#define V_MUL  0x4EA09C00
#define V_SMIN 0x4EA06C00
#define V_SMAX 0x4EA06400
#define V_UMIN 0x6EA06C00
#define V_UMAX 0x6EA06400
#define V_AND  0x4E201C00
#define V_ORR  0x4EA01C00
#define V_EOR  0x6E201C00
#define V_BIT  0x6EA01C00 // d = n where m is set
#define V_BIF  0x6EE01C00 // d = n where m is clear

// EMIT is the instruction d = n op m, on vector registers given by number.
#define EMIT(op, d, n, m) WORD $((op) | (m)<<16 | (n)<<5 | (d))

#define ARGUMENTS \
	MOVD dst+0(FP), R0; \
	MOVD n+24(FP), R3;  \
	MOVD a+8(FP), R1;   \
	MOVD b+16(FP), R2

// LOOP is the body of a vector loop. STEP(op, a, b) must leave a ∘ b in a, and
// may use b and V8 as it likes.
#define LOOP(STEP, op) \
	ARGUMENTS;                                       \
next:                                                \
	VLD1.P 64(R1), [V0.B16, V1.B16, V2.B16, V3.B16]; \
	VLD1.P 64(R2), [V4.B16, V5.B16, V6.B16, V7.B16]; \
	STEP(op, 0, 4);                                  \
	STEP(op, 1, 5);                                  \
	STEP(op, 2, 6);                                  \
	STEP(op, 3, 7);                                  \
	VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], 64(R0); \
	SUBS   $const_block, R3;                         \
	BNE    next;                                     \
	RET

#define DIRECT(op, a, b) EMIT(op, a, a, b)

// The processor prefers a signalling NaN in b to a quiet one in a. Copying a's
// NaNs over b first makes a's win, as in the plain loops.
#define FLOAT(op, a, b) \
	EMIT(V_FCMEQ + ((op)&WIDE), 8, a, a); \
	EMIT(V_BIF, b, a, 8);                 \
	EMIT(op, a, a, b)

#define MIN_64(greater, a, b) EMIT(greater+WIDE, 8, a, b); EMIT(V_BIT, a, b, 8)
#define MAX_64(greater, a, b) EMIT(greater+WIDE, 8, a, b); EMIT(V_BIF, a, b, 8)

TEXT ·sumFloat32(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FADD)

TEXT ·sumFloat64(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FADD+WIDE)

TEXT ·productFloat32(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FMUL)

TEXT ·productFloat64(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FMUL+WIDE)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FMIN)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FMIN+WIDE)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FMAX)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	LOOP(FLOAT, V_FMAX+WIDE)

TEXT ·sum32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_ADD)

TEXT ·sum64(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_ADD+WIDE)

TEXT ·product32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_MUL)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_SMIN)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	LOOP(MIN_64, V_CMGT)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_SMAX)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	LOOP(MAX_64, V_CMGT)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_UMIN)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	LOOP(MIN_64, V_CMHI)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_UMAX)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	LOOP(MAX_64, V_CMHI)

TEXT ·andBits(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_AND)

TEXT ·orBits(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_ORR)

TEXT ·xorBits(SB), NOSPLIT, $0-32
	LOOP(DIRECT, V_EOR)

// NEON does not multiply 64-bit lanes, so this takes pairs of ordinary registers.
TEXT ·product64(SB), NOSPLIT, $0-32
	ARGUMENTS

next:
	LDP.P 16(R1), (R4, R5)
	LDP.P 16(R2), (R6, R7)
	MUL   R6, R4
	MUL   R7, R5
	STP.P (R4, R5), 16(R0)
	SUBS  $16, R3
	BNE   next
	RET
