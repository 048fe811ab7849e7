package tensor

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/golci/golci/pattern/internal/team"
)

// A descriptor is little-endian, and docs/patterns-tensor.md promises its layout:
//
//	magic, version, order, number of listed ranks          4 bytes each
//	for each dimension: Extent                             8 bytes
//	                    Ranks, Virtual, Stride, Blocked    4 bytes each
//	the ranks given to On                                  4 bytes each
//	CRC-32 (IEEE) of all the above                         4 bytes
const (
	magic      = "LCTD"
	version    = 1
	headerSize = 16
	dimSize    = 24
)

var le = binary.LittleEndian

// MarshalBinary returns a descriptor, which is the same on every rank and machine,
// and which later releases will read. The error is always nil.
func (d *Distribution) MarshalBinary() ([]byte, error) { return d.descriptor(), nil }

func (d *Distribution) descriptor() []byte {
	b := appendWords([]byte(magic), version, len(d.axes), len(d.ranks))
	for _, a := range d.axes {
		blocked := 0
		if a.Blocked {
			blocked = 1
		}
		b = appendWords(le.AppendUint64(b, uint64(a.Extent)), a.Ranks, a.Virtual, a.Stride, blocked)
	}
	b = appendWords(b, d.ranks...)
	return le.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func appendWords(b []byte, words ...int) []byte {
	for _, w := range words {
		b = le.AppendUint32(b, uint32(w))
	}
	return b
}

// UnmarshalBinary sets d, which must not be in use, from a descriptor. One that
// is corrupt or of an unknown version is lci.ErrInvalid, and leaves d alone.
func (d *Distribution) UnmarshalBinary(data []byte) error {
	parsed, err := parse(data)
	if err != nil {
		return team.Within("tensor: bad descriptor", err)
	}
	*d = *parsed
	return nil
}

func parse(data []byte) (*Distribution, error) {
	if len(data) < headerSize || string(data[:len(magic)]) != magic {
		return nil, team.Invalidf("its %d bytes do not begin with a %s header", len(data), magic)
	}
	word := func(at int) int { return int(le.Uint32(data[at:])) }
	if word(4) != version {
		return nil, team.Invalidf("it has version %d, and this release reads version %d", word(4), version)
	}
	order, listed := word(8), word(12)
	ranksAt := headerSize + order*dimSize
	sumAt := ranksAt + 4*listed
	if len(data) != sumAt+4 {
		return nil, team.Invalidf("it has %d bytes, but order %d with %d listed ranks takes %d", len(data), order, listed, sumAt+4)
	}
	if word(sumAt) != int(crc32.ChecksumIEEE(data[:sumAt])) {
		return nil, team.Invalidf("its checksum is wrong")
	}

	dims, ranks := make([]Dim, order), make([]int, listed)
	for i := range dims {
		at := headerSize + i*dimSize
		dims[i] = Dim{int(le.Uint64(data[at:])), word(at + 8), word(at + 12), word(at + 16), word(at+20) != 0}
	}
	for i := range ranks {
		ranks[i] = word(ranksAt + 4*i)
	}
	d, err := newDistribution(dims)
	if err == nil && listed > 0 {
		d, err = d.on(ranks)
	}
	if err == nil && !bytes.Equal(d.descriptor(), data) {
		err = team.Invalidf("it is not as MarshalBinary would write it")
	}
	return d, err
}
