package region

import (
	"runtime"
	"sync/atomic"

	"github.com/golci/golci/internal/kernel"
	"github.com/golci/golci/internal/membar"
	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/race"
	"github.com/golci/golci/internal/segment"
)

// Window lets any number of goroutines put to and get from a peer's mapped region
// with no lock. Nothing counts them, so once a mapping has had a window, it is
// the garbage collector that knows when its addresses may be given back.
type Window struct {
	Space  *op.Space // whose group has the owner
	Region op.RemoteRegion
	Bytes  []byte
	Open   *atomic.Uint64 // 0 once the region is closed
	Tally  *Tally
	lease  *lease
}

// Tally counts the accesses through one peer's windows.
type Tally struct {
	Words           atomic.Uint64 // those of 8 bytes
	messages, bytes atomic.Uint64 // the others
}

// Count returns the total.
func (t *Tally) Count() op.Count {
	words := t.Words.Load()
	return op.Count{Messages: t.messages.Load() + words, Bytes: t.bytes.Load() + 8*words}
}

// A lease keeps a mapping's addresses mapped for as long as it is reachable.
type lease struct{ _ *byte } // a pointer gives it an allocation of its own

// Window returns a new window on m.
func (m *Mapping) Window(s *op.Space, name op.RemoteRegion, t *Tally) *Window {
	if m.lease == nil {
		m.lease = new(lease)
		runtime.AddCleanup(m.lease, func(whole []byte) { _ = segment.Unmap(whole) }, m.whole)
	}
	return &Window{s, name, m.bytes, &m.header().open, t, m.lease}
}

// StillOpen reports whether what has just been read can be believed. The owner's
// Close turns the bytes to zeros.
func (w *Window) StillOpen() bool {
	membar.Loads()
	open := w.Open.Load() != 0
	runtime.KeepAlive(w)
	return open
}

// Copy does a put or a get, and reports whether it was in bounds and the region open.
func (w *Window) Copy(a *op.Access) bool {
	if a.Offset < 0 || a.Offset > len(w.Bytes)-len(a.Buf) || w.Open.Load() == 0 {
		return false
	}
	race.Edge()
	if target := w.Bytes[a.Offset:][:len(a.Buf)]; a.Kind == op.Put {
		kernel.Copy(target, a.Buf)
	} else if kernel.Copy(a.Buf, target); !w.StillOpen() {
		return false
	}
	race.Edge()
	w.Tally.messages.Add(1) // which also orders a put before what follows
	w.Tally.bytes.Add(uint64(len(a.Buf)))
	return true
}
