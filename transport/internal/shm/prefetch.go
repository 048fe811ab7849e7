package shm

// A slot's cache line is still in the reader's cache from the last lap, and a
// store has to wait for it to be taken away. So the writer asks for claimRun
// lines at a time, claimLead slots before it needs them.
const (
	claimRun  = 4
	claimLead = 8
)

// claim hints that the slots are about to be written. It does not touch them.
//
//go:noescape
func claim(s *[claimRun]slot)
