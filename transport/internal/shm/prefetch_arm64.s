#include "textflag.h"

// func claim(s *[claimRun]slot)
TEXT ·claim(SB), NOSPLIT, $0-8
	MOVD s+0(FP), R0
	PRFM (R0), PSTL1KEEP
	PRFM 64(R0), PSTL1KEEP
	PRFM 128(R0), PSTL1KEEP
	PRFM 192(R0), PSTL1KEEP
	RET
