#include "textflag.h"

// func claim(s *slot)
TEXT ·claim(SB), NOSPLIT, $0-8
	MOVD s+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET
