#include "textflag.h"

// func Loads()
TEXT ·Loads(SB), NOSPLIT|NOFRAME, $0-0
	DMB	$0x9 // ISHLD
	RET
