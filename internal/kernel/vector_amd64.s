#include "go_asm.h"
#include "textflag.h"

// LOOP is the body of a vector loop. STEP(op, a, b) must leave a ∘ b in a, and
// may use b and Y4 to Y6 as it likes.
#define LOOP(STEP, op) \
	MOVQ    dst+0(FP), DI;    \
	MOVQ    n+24(FP), CX;     \
	MOVQ    a+8(FP), SI;      \
	MOVQ    b+16(FP), DX;     \
	XORL    AX, AX;           \
	PCALIGN $32;              \
next:                         \
	VMOVDQU (SI)(AX*1), Y0;   \
	VMOVDQU 32(SI)(AX*1), Y1; \
	VMOVDQU (DX)(AX*1), Y2;   \
	VMOVDQU 32(DX)(AX*1), Y3; \
	STEP(op, Y0, Y2);         \
	STEP(op, Y1, Y3);         \
	VMOVDQU Y0, (DI)(AX*1);   \
	VMOVDQU Y1, 32(DI)(AX*1); \
	ADDQ    $const_block, AX; \
	CMPQ    AX, CX;           \
	JB      next;             \
	VZEROUPPER;               \
	RET

// Of two NaNs, the processor's arithmetic keeps that of a, as the plain loops do.
#define DIRECT(op, a, b) op b, a, a

// VMIN and VMAX return their second operand if the two are zeros or either is a
// NaN. Taking both orders and merging the bits gets a zero's sign right; a NaN
// is then replaced by the sum.
#define EXTREME(op, MERGE, ADD, CMP, a, b) \
	op        b, a, Y4;     \
	op        a, b, Y5;     \
	MERGE     Y5, Y4, Y4;   \
	CMP       $3, b, a, Y5; \ // unordered
	ADD       b, a, a;      \
	VBLENDVPS Y5, a, Y4, a

#define MIN_F32(op, a, b) EXTREME(op, VORPS, VADDPS, VCMPPS, a, b)
#define MIN_F64(op, a, b) EXTREME(op, VORPD, VADDPD, VCMPPD, a, b)
#define MAX_F32(op, a, b) EXTREME(op, VANDPS, VADDPS, VCMPPS, a, b)
#define MAX_F64(op, a, b) EXTREME(op, VANDPD, VADDPD, VCMPPD, a, b)

// AVX2 multiplies only halves: a·b = lo(a)·lo(b) + (hi(a)·lo(b) + lo(a)·hi(b))<<32.
#define BY_HALVES(op, a, b) \
	VPSRLQ $32, a, Y4;  \
	VPSRLQ $32, b, Y5;  \
	op     b, Y4, Y4;   \
	op     a, Y5, Y5;   \
	op     b, a, a;     \
	VPADDQ Y5, Y4, Y4;  \
	VPSLLQ $32, Y4, Y4; \
	VPADDQ Y4, a, a

// These set Y4 where a > b. AVX2 compares only with sign, and that answer is the
// wrong one for unsigned numbers exactly where their top bits differ.
#define SIGNED(a, b) VPCMPGTQ b, a, Y4
#define UNSIGNED(a, b) \
	SIGNED(a, b);    \
	VPXOR a, Y4, Y4; \
	VPXOR b, Y4, Y4

#define MIN_64(COMPARE, a, b) COMPARE(a, b); VBLENDVPD Y4, b, a, a
#define MAX_64(COMPARE, a, b) COMPARE(a, b); VBLENDVPD Y4, a, b, a

TEXT ·sumFloat32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VADDPS)

TEXT ·sumFloat64(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VADDPD)

TEXT ·productFloat32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VMULPS)

TEXT ·productFloat64(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VMULPD)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	LOOP(MIN_F32, VMINPS)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	LOOP(MIN_F64, VMINPD)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	LOOP(MAX_F32, VMAXPS)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	LOOP(MAX_F64, VMAXPD)

TEXT ·sum32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPADDD)

TEXT ·sum64(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPADDQ)

TEXT ·product32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPMULLD)

TEXT ·product64(SB), NOSPLIT, $0-32
	LOOP(BY_HALVES, VPMULUDQ)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPMINSD)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	LOOP(MIN_64, SIGNED)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPMAXSD)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	LOOP(MAX_64, SIGNED)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPMINUD)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	LOOP(MIN_64, UNSIGNED)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPMAXUD)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	LOOP(MAX_64, UNSIGNED)

TEXT ·andBits(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPAND)

TEXT ·orBits(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPOR)

TEXT ·xorBits(SB), NOSPLIT, $0-32
	LOOP(DIRECT, VPXOR)
