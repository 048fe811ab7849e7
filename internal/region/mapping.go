package region

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/segment"
	"github.com/golci/golci/internal/view"
	"github.com/golci/golci/internal/wire"
)

// An allocated region's segment is one page of header, then its bytes.
type header struct {
	open atomic.Uint64 // the owner clears it when it closes the region
}

var headerSize = os.Getpagesize()

// Mapping is an allocated region's segment, mapped by its owner or by a peer.
type Mapping struct {
	whole []byte
	bytes []byte
	lease *lease // nil unless it has had a window
}

// Map maps the segment that Table.Export returned.
func Map(file *os.File) (Mapping, error) {
	whole, err := segment.Map(file)
	if err != nil {
		return Mapping{}, err
	}
	if len(whole) < headerSize {
		return Mapping{}, errors.Join(errors.New("segment is too short for a region"), segment.Unmap(whole))
	}
	return Mapping{whole: whole, bytes: whole[headerSize:len(whole):len(whole)]}, nil
}

// Unmap ends the mapping, unless it is in quarantine. If it has had a window, a
// copy may be under way, so that is left to the garbage collector.
func (m *Mapping) Unmap() error {
	if m.lease == nil && !m.quarantined() {
		return segment.Unmap(m.whole)
	}
	m.lease = nil
	return nil
}

// Open reports whether the owner has yet to close the region.
func (m *Mapping) Open() bool { return m.header().open.Load() != 0 }

// Find returns n bytes of the region from offset on, or why not.
func (m *Mapping) Find(offset, n int) ([]byte, wire.Outcome) {
	if !m.Open() {
		return nil, wire.NoRegion
	}
	return cut(m.bytes, offset, n)
}

func (m *Mapping) header() *header { return (*header)(unsafe.Pointer(unsafe.SliceData(m.whole))) }

func (m *Mapping) base() uint64 { return view.Address(m.whole) }

// Apply does an atomic operation on 8 bytes, and returns their old value.
func Apply(kind op.AccessKind, b []byte, operand, expected uint64) (uint64, wire.Outcome) {
	if view.Address(b)%8 != 0 {
		return 0, wire.Misaligned
	}
	word := (*atomic.Uint64)(unsafe.Pointer(&b[:8][0]))
	switch kind {
	case op.FetchAdd:
		return word.Add(operand) - operand, wire.Succeeded
	case op.Swap:
		return word.Swap(operand), wire.Succeeded
	}
	for {
		if old := word.Load(); old != expected || word.CompareAndSwap(old, operand) {
			return old, wire.Succeeded
		}
	}
}
