package shm

import (
	"cmp"
	"container/list"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/golci/golci/internal/auth"
)

const (
	// A connection that has not proved the secret is hung up on after
	// strangerPatience, or when it is the oldest of more than spareStrangers
	// beyond what the neighbours account for. A real peer just dials again.
	strangerPatience = 30 * time.Second
	spareStrangers   = 64

	// acceptPause paces the listener while descriptors are short.
	acceptPause = 10 * time.Millisecond
)

// listen accepts connections until Close. It keeps a descriptor in reserve, so
// that a process that has run out of them can still say so to a dialer, which
// would otherwise wait for ever.
func (c *carrier) listen() {
	var reserve *os.File
	defer func() { reserve.Close() }()
	for {
		if reserve == nil {
			reserve, _ = newEventfd() // tried again on the next round
		}
		conn, err := c.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil && reserve != nil && hasCaller(c.listener) {
			reserve.Close()
			reserve = nil
			conn, err = c.listener.AcceptUnix()
		}
		if err != nil {
			pause(c.ctx, acceptPause)
			continue
		}
		ctx, hangUp := context.WithCancel(c.ctx)
		forget := c.strangers.add(hangUp, 2*c.cfg.Neighbours+spareStrangers)
		c.workers.Go(func() { c.serve(ctx, hangUp, conn, forget) })
	}
}

// strangers are the connections that have yet to authenticate, oldest first.
type strangers struct {
	mu      sync.Mutex
	hangUps list.List
}

// add watches a connection until the returned function is called.
func (s *strangers) add(hangUp context.CancelFunc, limit int) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hangUps.Len() >= limit {
		s.hangUps.Remove(s.hangUps.Front()).(context.CancelFunc)()
	}
	entry, timer := s.hangUps.PushBack(hangUp), time.AfterFunc(strangerPatience, hangUp)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hangUps.Remove(entry)
		if !timer.Stop() {
			hangUp() // now, rather than once the ring is in use
		}
	}
}

func (c *carrier) serve(ctx context.Context, hangUp context.CancelFunc, conn *net.UnixConn, forget func()) {
	defer hangUp()
	defer conn.Close()
	interruptAtEnd(ctx, conn)
	hello, err := auth.Accept(conn, c.cfg.Secret, func(h auth.Hello) ([]byte, error) { return nil, c.vet(h) })
	forget()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		c.cfg.Log.Debug("dropped a connection to the shared-memory socket", "cause", err)
	case hello.Purpose == forImport+c.cfg.Name:
		c.export(conn, binary.LittleEndian.Uint64(hello.Extra))
	case c.takeRing(conn, hello, hangUp):
		c.watch(ctx, conn, hello.From)
	}
}

// vet turns away a rank of this job that has come to the wrong carrier.
func (c *carrier) vet(h auth.Hello) error {
	cfg := &c.cfg
	switch {
	case h.To != cfg.Rank || h.Size != cfg.Size || h.From < 0 || h.From >= cfg.Size:
		return fmt.Errorf("rank %d wants rank %d of %d, and this is rank %d of %d", h.From, h.To, h.Size, cfg.Rank, cfg.Size)
	case h.Purpose == forRing+cfg.Name:
		_, err := parseOffer(h.Extra)
		return err
	case h.Purpose == forImport+cfg.Name && len(h.Extra) == 8:
		return nil
	}
	return fmt.Errorf("device %q does not serve %q", cfg.Name, h.Purpose)
}

func parseOffer(b []byte) (offer, error) {
	var o offer
	if n, err := binary.Decode(b, binary.LittleEndian, &o); err != nil || n != len(b) {
		return offer{}, fmt.Errorf("a ring's offer has %d bytes instead of %d", len(b), binary.Size(o))
	}
	if !o.Geometry.valid() {
		return offer{}, fmt.Errorf("no ring has %d slots and %d bytes of data", o.Geometry.Slots, o.Geometry.Data)
	}
	return o, nil
}

// takeRing reports whether it has handed the dialer's ring to Poll.
func (c *carrier) takeRing(conn *net.UnixConn, hello auth.Hello, hangUp context.CancelFunc) bool {
	a := &attachment{incoming: true, hangUp: hangUp}
	err := c.receiveRing(conn, hello, a)
	if err == nil {
		var seat uint32
		if seat, err = c.news.admit(hello.From, a); err == nil {
			c.cfg.Wake()
			if err := sendParcel(conn, seat, c.home.page, c.home.bell); err != nil && !isHangUp(err) {
				c.tell(event{rank: hello.From, cause: unreachable(err)})
			}
			return true
		}
	}
	if !errors.Is(err, errCut) && !isHangUp(err) {
		sendRefusal(conn, err)
		c.tell(event{rank: hello.From, cause: unreachable(err)})
	}
	a.release()
	return false
}

// receiveRing fills in a.
func (c *carrier) receiveRing(conn *net.UnixConn, hello auth.Hello, a *attachment) error {
	o, err := parseOffer(hello.Extra)
	if err != nil {
		return err
	}
	got, err := receiveParcel(conn, maxFiles, maxFiles)
	if err != nil {
		return err
	}
	a.geometry = o.Geometry
	if c.cfg.SingleCopy {
		a.memory = remoteOf(conn, o.Identity)
	}
	var doorErr error
	a.door, doorErr = openDoor(got.fds[0], got.fds[1])
	a.mem, err = mapDescriptor(got.fds[2], o.Geometry.bytes())
	prefault(a.mem)
	return cmp.Or(doorErr, err)
}

func (c *carrier) export(conn *net.UnixConn, key uint64) {
	var files []*os.File
	if c.cfg.Export != nil {
		if f := c.cfg.Export(key); f != nil {
			defer f.Close()
			files = append(files, f)
		}
	}
	if err := sendParcel(conn, 0, files...); err != nil {
		sendRefusal(conn, err)
	}
}
