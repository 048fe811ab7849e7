#include "textflag.h"

// func claim(s *[claimRun]slot)
TEXT ·claim(SB), NOSPLIT, $0-8
	MOVQ s+0(FP), AX
	// PREFETCHW 0(AX), 64(AX), 128(AX) and 192(AX), which the assembler lacks.
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08
	BYTE $0x0f; BYTE $0x0d; BYTE $0x48; BYTE $0x40
	BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $128
	BYTE $0x0f; BYTE $0x0d; BYTE $0x88; LONG $192
	RET
