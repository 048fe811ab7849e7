package pilot

import (
	"fmt"

	"github.com/golci/golci/lci"
)

// mailbox takes all of an exchange's active messages, so that a rank's farewell
// follows its pilots. A message's tag is its kind.
const mailbox lci.RemoteComp = 0

const (
	boxPilot   = iota // an encoded pilot
	chunkPilot        // the same, for a gather
	farewell          // the sender has closed; no payload
	alarm             // the exchange has failed; the payload says why
)

// pilot announces a payload. A gather's buffer is a row of slots, each one
// element, so a chunk is the box of its sender's slot.
type pilot struct {
	source   int
	chunk    bool
	id       int // the transfer's
	tag      int // the payload's
	elemSize int // 0 for a chunk that is not sent
	box      Box
}

// slots returns the box of a gather's slots for the ranks from first up to end.
func slots(first, end int) Box { return Box{Min: [3]int{first}, Max: [3]int{end, 1, 1}} }

// pilotWords is the length of an encoded pilot, in 64-bit words.
const pilotWords = 9

func (p pilot) encode() (kind int, message []byte) {
	kind = boxPilot
	if p.chunk {
		kind = chunkPilot
	}
	lo, hi := p.box.Min, p.box.Max
	return kind, lci.Bytes([]int{p.id, p.tag, p.elemSize, lo[0], lo[1], lo[2], hi[0], hi[1], hi[2]})
}

func decodePilot(source, kind int, message []byte) (pilot, error) {
	words := make([]int, pilotWords)
	raw := lci.Bytes(words)
	copy(raw, message)
	p := pilot{source, kind == chunkPilot, words[0], words[1], words[2], Box{[3]int(words[3:]), [3]int(words[6:])}}

	sound := kind == boxPilot && p.elemSize > 0 && p.box.check() == nil && !p.box.Empty() ||
		kind == chunkPilot && p.elemSize >= 0 && p.box == slots(source, source+1)
	if !sound || len(message) != len(raw) || p.tag < 0 {
		return pilot{}, mismatchf("rank %d sent a corrupt pilot of %d bytes", source, len(message))
	}
	return p, nil
}

func (p pilot) String() string {
	if p.chunk {
		return fmt.Sprintf("transfer %d: the chunk from rank %d", p.id, p.source)
	}
	return fmt.Sprintf("transfer %d: box %v from rank %d", p.id, p.box, p.source)
}

// wrap says which box or chunk an error of lci's is about.
func (p pilot) wrap(err error) error { return fmt.Errorf("pilot: %v: %w", p, err) }
