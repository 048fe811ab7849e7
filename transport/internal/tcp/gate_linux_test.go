package tcp

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// readyMember opens a gate with one member, and returns a function that has it announced.
func readyMember(t *testing.T, ready func()) (g *gate, ask func()) {
	t.Helper()
	g, err := openGate(byNetpoll)
	if err != nil {
		t.Fatal(err)
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	if err := g.join(fd, ready); err != nil {
		t.Fatal(err)
	}
	return g, func() { g.ask(fd, writable) }
}

// An event that netpoll has fetched points to the gate's loop, unseen by the
// garbage collector. The poller would call into freed memory if the gate closed first.
func TestGateOutlivesTheEventsThatNetpollHasFetched(t *testing.T) {
	entered, proceed := make(chan struct{}), make(chan struct{})
	stall := func() { entered <- struct{}{}; <-proceed }
	first, askFirst := readyMember(t, stall)
	second, askSecond := readyMember(t, stall)
	var announced atomic.Bool
	last, askLast := readyMember(t, func() { announced.Store(true) })

	// While the first stalls the poller, the other two become one batch of events.
	askFirst()
	<-entered
	askSecond()
	askLast()
	proceed <- struct{}{}
	<-entered

	time.AfterFunc(50*time.Millisecond, func() { close(proceed) })
	if err := last.close(); err != nil {
		t.Error(err)
	}
	if !announced.Load() {
		t.Error("the gate closed while the poller had yet to handle its event")
	}
	for _, g := range []*gate{first, second} {
		if err := g.close(); err != nil {
			t.Error(err)
		}
	}
}

func TestGateThatNetpollCannotWatchDoesNotOpen(t *testing.T) {
	_, err := openGate(func(g *gate) (func() error, error) {
		// Netpoll's set may not hold sets that are nested as deeply as these.
		inner := g.set
		for range 4 {
			deeper, err := newEpoll()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(deeper.close)
			if err := inner.add(deeper.fd, 0, readable); err != nil {
				t.Fatal(err)
			}
			inner = deeper
		}
		return byNetpoll(g)
	})
	if !errors.Is(err, unix.ELOOP) {
		t.Errorf("got %v, want the kernel's refusal", err)
	}
}

func TestGateClosesThoughThePollerIsStuck(t *testing.T) {
	stuck, err := openGate(func(g *gate) (func() error, error) {
		unwatch, err := byNetpoll(g)
		return func() error {
			g.mu.Lock() // which the poller needs
			defer g.mu.Unlock()
			return unwatch()
		}, err
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := stuck.close(); err == nil {
		t.Error("the loop was shut down behind the poller's back")
	}
}
