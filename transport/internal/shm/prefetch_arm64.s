#include "textflag.h"

// func claim(s *slot, data []byte)
TEXT ·claim(SB), NOSPLIT, $0-32
	MOVD s+0(FP), R0
	MOVD data_base+8(FP), R1
	MOVD data_len+16(FP), R2
next:
	PRFM (R0), PSTL1KEEP
	MOVD R1, R0
	ADD  $64, R1
	SUBS $64, R2
	BGE  next
	RET
