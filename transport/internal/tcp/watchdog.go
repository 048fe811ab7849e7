package tcp

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// minPeerTimeout leaves room for a keepalive probe, which the kernel sends
	// after one second at the soonest.
	minPeerTimeout = 2 * time.Second
	// A host is lost after silentLooks of the looksPerTimeout, which allows
	// for the look that last heard it and for a late timer.
	looksPerTimeout = 8
	silentLooks     = 6
	// owedLooks keeps a look between a probe and its answer from counting.
	owedLooks = 2
)

// A watchdog shuts the sockets whose host has stopped answering, so that their
// readers wake and come to an end. TCP_USER_TIMEOUT cannot do this job: it also
// ends a connection to a paused process whose window stays shut.
type watchdog struct {
	timeout time.Duration

	mu      sync.Mutex // keeps the sockets open during a look
	sockets map[socket]*vitals
}

type vitals struct {
	heard        uint32
	silent, owed int // looks in a row
	lost         bool
}

// note takes one look, and reports whether the host is lost.
func (v *vitals) note(p pulse) bool {
	v.silent++
	v.owed++
	if p.heard != v.heard {
		v.heard, v.silent, v.owed = p.heard, 0, 0
	}
	if !p.owed {
		v.owed = 0
	}
	return v.silent >= silentLooks && v.owed >= owedLooks
}

func (w *watchdog) run(ctx context.Context) {
	for sleep(ctx, w.timeout/looksPerTimeout) {
		w.look()
	}
}

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for s, v := range w.sockets {
		if p, err := s.pulse(); err == nil && v.note(p) {
			v.lost = true
			s.shut()
		}
	}
}

// watch tunes a new connection and watches it until close, which is due even
// after an error.
func (w *watchdog) watch(s socket) error {
	w.mu.Lock()
	w.sockets[s] = new(vitals)
	w.mu.Unlock()
	return s.tune(w.timeout)
}

// close closes a socket, and returns an error if its host was lost.
func (w *watchdog) close(s socket) (lost error) {
	w.mu.Lock()
	v := w.sockets[s]
	delete(w.sockets, s)
	w.mu.Unlock()
	s.close()
	if v.lost {
		return fmt.Errorf("its host did not answer within the peer timeout of %v", w.timeout)
	}
	return nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
