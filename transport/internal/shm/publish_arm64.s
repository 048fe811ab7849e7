#include "textflag.h"

// func commit(s *slot, stamp uint64, next *slot, data []byte)
TEXT ·commit(SB), NOSPLIT, $0-48
	MOVD s+0(FP), R0
	MOVD stamp+8(FP), R1
	STLR R1, (R0)

	MOVD next+16(FP), R0
	MOVD data_base+24(FP), R1
	MOVD data_len+32(FP), R2
claim:
	PRFM (R0), PSTL1KEEP
	MOVD R1, R0
	ADD  $64, R1
	SUBS $64, R2
	BGE  claim
	RET
