// Package hugepage moves much-used buffers onto huge pages.
//
// A copy between two processes spends nearly half its time pinning the other's
// pages, one by one. A huge page is pinned at once. Hosts that give huge pages
// only on request would never give them to the Go heap, so this package asks, for
// memory that has been copied often enough to repay the move. The contents and
// the addresses do not change.
package hugepage

import (
	"bytes"
	"math/bits"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	pageSize = 2 << 20
	// The move takes about as long as pinning 8 MiB does.
	repaid = 8 << 20
	// It fails while a peer has a page pinned, which does not last.
	tries = 4
	// A Tracker follows this many pages, and forgets one that another displaces.
	tracked = 1 << 10
)

// onRequest reports whether the host's administrator lets programs ask.
var onRequest = sync.OnceValue(func() bool {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // absent means no
	return bytes.Contains(mode, []byte("[madvise]")) && os.Getpagesize() == 4<<10
})

// Tracker counts the bytes copied to or from each huge page's worth of address
// space. The zero value is ready, and is not safe for concurrent use.
type Tracker struct {
	pages *[tracked]page
	asks  sync.WaitGroup
}

type page struct{ number, bytes uint64 }

// Note counts a copy of n bytes at that address. It does not block.
func (t *Tracker) Note(address uint64, n int) {
	if t.pages == nil {
		t.pages = new([tracked]page)
	}
	for end := address + uint64(n); address < end; {
		number := address / pageSize
		next := min(end, (number+1)*pageSize)
		p := &t.pages[number%tracked]
		if p.number != number {
			*p = page{number: number}
		}
		before := p.bytes
		// A move can fail or be undone, so it is asked for again at each doubling.
		if p.bytes += next - address; p.bytes >= repaid && bits.Len64(p.bytes) > bits.Len64(before) {
			t.asks.Go(func() { collapse(number * pageSize) })
		}
		address = next
	}
}

// Wait returns when the moves that Note began are over.
func (t *Tracker) Wait() { t.asks.Wait() }

// oneAtATime keeps the moves, each of which blocks a thread, to one thread.
var oneAtATime sync.Mutex

// collapse ignores a refusal, which only leaves things as they were.
func collapse(address uint64) {
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	for try := 0; try < tries && onRequest(); try++ {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, uintptr(address), pageSize, unix.MADV_COLLAPSE); errno != unix.EAGAIN {
			return
		}
	}
}
