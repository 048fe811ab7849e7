#include "textflag.h"

// func claim(s *slot, data []byte)
TEXT ·claim(SB), NOSPLIT, $0-32
	MOVQ s+0(FP), AX
	MOVQ data_base+8(FP), BX
	MOVQ data_len+16(FP), CX
next:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which the assembler lacks
	MOVQ BX, AX
	ADDQ $64, BX
	SUBQ $64, CX
	JGE  next
	RET
