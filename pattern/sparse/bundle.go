package sparse

import (
	"encoding/binary"

	"github.com/golci/golci/lci"
)

// A bundle's bytes are one record for each blob, back to back:
//
//	0   From            little-endian uint64
//	8   To
//	16  length of Data, in bytes
//	24  Data, padded to a multiple of 8 bytes, so that every Data is aligned
const headerSize = 24

// maxBundle is the most that one rank sends another in one exchange: 1 TiB.
const maxBundle = 1 << 40

// bundle is all that one rank sends another in one exchange.
type bundle struct {
	peer        int // the other end
	blobs       int
	size        int
	messageSize int    // the sender's
	buf         []byte // size bytes, once allotted
	filled      int
}

type record = Blob[byte]

func recordSize(dataBytes int) int { return headerSize + (dataBytes+7)&^7 }

// allot gives each bundle its part of an arena, which it returns: the one given,
// if that is large enough.
func allot(bundles []*bundle, arena []byte) []byte {
	total := 0
	for _, u := range bundles {
		total += u.size
	}
	if len(arena) < total {
		arena = lci.Bytes(make([]uint64, total/8))
	}
	rest := arena
	for _, u := range bundles {
		u.buf, rest = rest[:u.size], rest[u.size:]
	}
	return arena
}

// put writes the bundle's next record.
func (u *bundle) put(from, to uint64, data []byte) {
	b := u.buf[u.filled:][:recordSize(len(data))]
	binary.LittleEndian.PutUint64(b, from)
	binary.LittleEndian.PutUint64(b[8:], to)
	binary.LittleEndian.PutUint64(b[16:], uint64(len(data)))
	clear(b[headerSize+copy(b[headerSize:], data):])
	u.filled += len(b)
}

// nextRecord returns a view of b's first record, and what follows it.
func nextRecord(b []byte) (r record, rest []byte, ok bool) {
	if len(b) < headerSize {
		return record{}, nil, false
	}
	length := binary.LittleEndian.Uint64(b[16:])
	if length > uint64(len(b)) || recordSize(int(length)) > len(b) {
		return record{}, nil, false
	}
	r = record{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:]), b[headerSize:][:length]}
	return r, b[recordSize(int(length)):], true
}
