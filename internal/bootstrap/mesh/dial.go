package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/golci/golci/internal/auth"
	"github.com/golci/golci/internal/bootstrap/control"
)

const (
	purpose = "control"
	// shunned is the reply to a rank that has been called dead.
	shunned = "dead"
	// maxHangUps is how many handshakes may fail before whatever listens at a
	// rank's address is taken for a stranger that came after it.
	maxHangUps = 8
)

// dial opens l, or finds out why it cannot. A handshake has no deadline: the
// peer may be paused, and its kernel tells us if it dies.
func (m *Mesh) dial(l *link) {
	var backoff control.Backoff
	hangUps, heard := 0, time.Now()
	for {
		conn, err := m.connect(l)
		var reply []byte
		if err == nil {
			hello := auth.Hello{Purpose: purpose, From: m.cfg.Rank, To: l.peer, Size: len(m.peers)}
			if reply, err = auth.Dial(conn, m.cfg.Secret, hello); err != nil {
				conn.Close()
				hangUps++
			}
		}
		silent := !l.local && (control.IsUnreachable(err) || conn == nil && !control.IsShortage(err))
		if !silent {
			heard = time.Now()
		}

		m.mu.Lock()
		switch {
		case l.dropped:
		case err == nil && string(reply) == shunned:
			m.disown(message{kind: newsUnreachable}, l)
		case err == nil:
			m.open(l, conn)
		case control.IsRefused(err) || hangUps == maxHangUps:
			m.miss(l.peer)
			m.drop(l)
		case silent && time.Since(heard) >= m.cfg.Silence:
			m.loseHost(l.peer)
		default:
			m.cfg.Log.Debug("cannot open a control link yet", "peer", l.peer, "err", err)
		}
		opened, dropped := l.conn != nil, l.dropped
		m.redraw()
		m.mu.Unlock()

		if err == nil && !opened {
			conn.Close()
		}
		if opened || dropped {
			return
		}
		backoff.Wait(context.Background())
	}
}

func (m *Mesh) connect(l *link) (net.Conn, error) {
	address := m.cfg.Addresses[l.peer]
	if l.local {
		return net.Dial("unix", address.Unix)
	}
	return control.DialFirst(context.Background(), m.cfg.Dialer, address.IPs, address.Port)
}

// greet makes a link of an accepted connection.
func (m *Mesh) greet(conn net.Conn) error {
	hello, err := auth.Accept(conn, m.cfg.Secret, m.admit)
	if err != nil {
		return err
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers[hello.From].cause != nil {
		return errors.New("it is from a rank that was given up for dead")
	}
	m.open(m.newLink(hello.From), conn)
	return nil
}

func (m *Mesh) admit(h auth.Hello) ([]byte, error) {
	me, size := m.cfg.Rank, len(m.cfg.Addresses)
	if h.Purpose != purpose || h.To != me || h.Size != size || h.From < 0 || h.From >= size || h.From == me {
		return nil, fmt.Errorf("this is the control listener of rank %d of %d", me, size)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch cause := m.peers[h.From].cause; {
	case errors.Is(cause, errShunned): // which says nothing against the dialler
		return nil, fmt.Errorf("rank %d has been given up for dead", me)
	case cause != nil:
		return []byte(shunned), nil
	}
	return nil, nil
}
