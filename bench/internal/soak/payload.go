package soak

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
)

const maxPayload = 4 << 20

type stream uint8

const (
	messages stream = iota
	activeMessages
	puts
	collectives
)

func (s stream) String() string {
	return [...]string{"message", "active message", "put", "collective's block"}[s]
}

// label names a payload. Both ends work out its length from that, and its last
// bytes are a checksum of the label and of the rest.
type label struct {
	seed     uint64
	stream   stream
	from, to int
	number   int
}

func (l label) String() string {
	return fmt.Sprintf("%v %d from rank %d to rank %d", l.stream, l.number, l.from, l.to)
}

func (l label) hash() uint64 {
	source := rand.NewPCG(l.seed, uint64(l.number)<<18|uint64(l.from)<<10|uint64(l.to)<<2|uint64(l.stream))
	return source.Uint64()
}

// size is spread evenly over the powers of two up to 128 KiB, and one time in 32
// up to maxPayload.
func (l label) size() int {
	h, limit := l.hash(), uint64(maxPayload)
	if h%32 != 0 {
		limit = 1 << (h >> 5 % 18)
	}
	return int(h >> 32 % (limit + 1))
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	noise      = sync.OnceValue(func() []byte {
		b := make([]byte, maxPayload+1<<16)
		_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
		return b
	})
)

// checksum returns the end of b, and what belongs there.
func (l label) checksum(b []byte) (end, sum []byte) {
	body := max(len(b)-4, 0)
	sum = binary.LittleEndian.AppendUint32(nil, crc32.Update(uint32(l.hash()), castagnoli, b[:body]))
	return b[body:], sum[:len(b)-body]
}

// seal fills b with the label's payload, and returns it.
func (l label) seal(b []byte) []byte {
	copy(b, noise()[l.hash()>>48:])
	end, sum := l.checksum(b)
	copy(end, sum)
	return b
}

func (l label) payload() []byte { return l.seal(make([]byte, l.size())) }

func (l label) verify(b []byte, size int) error {
	if len(b) != size {
		return fmt.Errorf("corrupted: %v has %d bytes instead of %d", l, len(b), size)
	}
	if end, sum := l.checksum(b); !bytes.Equal(end, sum) {
		return fmt.Errorf("corrupted: %v, of %d bytes, fails its checksum", l, size)
	}
	return nil
}

// ledger checks one stream at its receiver. A gap is no fault until the sender
// says how many it sent, since one that dies takes its unfinished sends along.
type ledger struct {
	next, count, bytes int
}

func (g *ledger) enter(l label, b []byte) error {
	if l.number < g.next {
		return fmt.Errorf("duplicated or out of order: %v came after number %d", l, g.next-1)
	}
	g.next, g.count, g.bytes = l.number+1, g.count+1, g.bytes+len(b)
	return l.verify(b, l.size())
}

// balance takes the label that its sender would have used next.
func (g *ledger) balance(next label) error {
	if g.count != next.number || g.next != next.number {
		return fmt.Errorf("lost: only %d came before %v", g.count, next)
	}
	return nil
}
