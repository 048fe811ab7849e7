package rendezvous

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/golci/golci/internal/auth"
	"github.com/golci/golci/internal/fault"
)

// Guest is the Meeting of a rank other than 0.
type Guest struct {
	conn net.Conn
	r    *bufio.Reader
	size int
	salt []byte
}

// Enter takes a seat over a connection to rank 0, which it closes on failure.
// Only the deadline of ctx is heeded, here and in Exchange.
func Enter(ctx context.Context, conn net.Conn, token []byte, rank, size int) (*Guest, error) {
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline) // fails only if closed
	salt, err := auth.Dial(conn, token, auth.Hello{Purpose: purpose, From: rank, To: 0, Size: size})
	if err != nil {
		conn.Close()
		return nil, explain(err)
	}
	return &Guest{conn: conn, r: bufio.NewReader(conn), size: size, salt: salt}, nil
}

// Salt is that of Meeting.
func (g *Guest) Salt() []byte { return g.salt }

// Exchange is that of Meeting.
func (g *Guest) Exchange(ctx context.Context, mine []byte) ([][]byte, error) {
	deadline, _ := ctx.Deadline()
	_ = g.conn.SetDeadline(deadline)
	// If a write fails, the reason is there to be read.
	_, _ = g.conn.Write(appendMessage(nil, tagValue, mine))
	if _, err := g.r.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
		_ = g.conn.SetDeadline(time.Now().Add(lastWords))
		_, _ = g.conn.Write(appendMessage(nil, tagTimeout, nil))
	}
	values := make([][]byte, g.size)
	for rank := range values {
		var reason failure
		switch value, err := readValue(g.r); {
		case err == nil:
			values[rank] = value
		case errors.As(err, &reason) && ctx.Err() != nil:
			return nil, fault.Newf(ctx.Err(), "%s", reason)
		case errors.As(err, &reason) || errors.Is(err, fault.ErrPeerDied):
			return nil, err
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, errRootSilent
		default:
			return nil, lost(0, err)
		}
	}
	return values, nil
}

// Fail is that of Meeting.
func (g *Guest) Fail(err error) { sendFailure(g.conn, err) }

// Close is that of Meeting.
func (g *Guest) Close() { g.conn.Close() }
