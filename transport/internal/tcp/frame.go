package tcp

import (
	"encoding/binary"
	"fmt"

	"github.com/golci/golci/internal/wire"
)

// A frame on a connection is, little-endian:
//
//	Kind (1) | check (3) | payload length (4) | Space (8) | Tag (8) | Arg (8) | payload
//
// The check covers the header. It catches a stream that has lost its place;
// payloads are left to TCP's checksum.
const headerSize = 32

const (
	// eager is the longest message that goes in one frame.
	eager = wire.MaxPayload - wire.MaxBody
	// maxBulk is the longest payload of a bulk frame.
	maxBulk = 1 << 20
)

// firstWord packs the kind, the check and the length.
func firstWord(h wire.Header, length uint32) uint64 {
	const mix = 0x9e3779b97f4a7c15 // odd, so every input bit reaches the top
	word := uint64(h.Kind) | uint64(length)<<32
	check := ((((word+1)*mix+h.Space)*mix+h.Tag)*mix + h.Arg) * mix
	return word | check>>40<<8
}

func appendHeader(b []byte, h wire.Header, length int) []byte {
	b = binary.LittleEndian.AppendUint64(b, firstWord(h, uint32(length)))
	b = binary.LittleEndian.AppendUint64(b, h.Space)
	b = binary.LittleEndian.AppendUint64(b, h.Tag)
	return binary.LittleEndian.AppendUint64(b, h.Arg)
}

// parseHeader reads the first headerSize bytes of b. Its error reads as a
// sentence after "rank 3".
func parseHeader(b []byte) (h wire.Header, length int, err error) {
	word := binary.LittleEndian.Uint64(b)
	h = wire.Header{
		Kind:  wire.Kind(word),
		Space: binary.LittleEndian.Uint64(b[8:]),
		Tag:   binary.LittleEndian.Uint64(b[16:]),
		Arg:   binary.LittleEndian.Uint64(b[24:]),
	}
	claimed, limit := uint32(word>>32), uint32(wire.MaxPayload)
	if h.Kind.Bulk() {
		limit = maxBulk
	}
	switch {
	case word != firstWord(h, claimed):
		return h, 0, fmt.Errorf("sent a garbled frame, with the header %x", b[:headerSize])
	case claimed > limit:
		return h, 0, fmt.Errorf("sent a frame of %d bytes, where the limit is %d", claimed, limit)
	}
	return h, int(claimed), nil
}
