package shm

// A slot's cache line is still in the reader's cache from the last lap, and a
// store has to wait for it to be taken away. So the writer asks for each line
// claimLead frames before it needs it. Successive frames lie slotStride slots
// apart, or the reader's prefetcher would take the claimed lines straight back.
const (
	claimLead  = 4
	slotStride = 37 // odd, so that every slot is used
)

// slot returns the place of the frame that has n others before it.
func (r *ring) slot(n uint32) *slot { return &r.slots[int(n*slotStride)&(len(r.slots)-1)] }

// claim hints that a slot is about to be written. It does not touch it.
//
//go:noescape
func claim(s *slot)
