package tcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/cloudwego/netpoll"
	"golang.org/x/sys/unix"
)

// byNetpoll has netpoll watch a gate.
func byNetpoll(log *slog.Logger) poller {
	return func(g *gate) (func() error, error) {
		if err := startNetpoll(); err != nil {
			return nil, err
		}
		loop, err := netpoll.NewEventLoop(nil)
		if err != nil {
			return nil, err
		}
		last, err := newLastCall(g)
		if err != nil {
			return nil, err
		}
		listener, ended := &gateListener{g, make(chan struct{})}, make(chan struct{})
		go func() {
			defer close(ended)
			if err := loop.Serve(listener); err != nil {
				log.Error("netpoll cannot watch the sockets", "error", err)
			}
		}()
		<-listener.served
		return func() error {
			defer unix.Close(last.fd)
			g.ask(last.fd, writable)
			select {
			case <-last.answered:
			case <-ended: // it never watched
			}
			err := loop.Shutdown(context.Background())
			<-ended
			return err
		}, nil
	}
}

// A lastCall makes it safe to shut a loop down. An event that netpoll's poller
// has fetched points into the loop, unseen by the garbage collector, and Shutdown
// does not wait for it. So the poller itself is made to empty the gate: it then
// has no other event for the gate in hand, and can fetch none.
type lastCall struct {
	fd       int // a member that is always writable
	answered chan struct{}
}

func newLastCall(g *gate) (lastCall, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return lastCall{}, os.NewSyscallError("eventfd", err)
	}
	c := lastCall{fd, make(chan struct{})}
	if err := g.join(fd, func() { g.empty(); close(c.answered) }); err != nil {
		unix.Close(fd)
		return lastCall{}, err
	}
	return c, nil
}

// startNetpoll starts the process's pollers. Netpoll panics if it cannot.
func startNetpoll() (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("netpoll cannot start, most likely for want of file descriptors: %v", p)
		}
	}()
	netpoll.Initialize()
	return nil
}

// gateListener lets a gate pose as a netpoll.Listener: netpoll calls Accept
// whenever the descriptor is ready, and does nothing more if that returns nil, nil.
type gateListener struct {
	gate   *gate
	served chan struct{} // closed once the loop can be shut down
}

// Fd is called once, by Serve, under the lock that Shutdown takes.
func (l *gateListener) Fd() int {
	close(l.served)
	return l.gate.set.fd
}

func (l *gateListener) Accept() (net.Conn, error) {
	l.gate.announce()
	return nil, nil
}

func (*gateListener) Close() error   { return nil }
func (*gateListener) Addr() net.Addr { return &net.TCPAddr{} }

// byRuntime has Go's own poller watch a gate, which takes no processor while it
// waits. It reports only edges, so one call of announce must cover all the members.
func byRuntime(g *gate) (func() error, error) {
	if err := unix.SetNonblock(g.set.fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	fd, err := unix.FcntlInt(uintptr(g.set.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(fd), "gate")
	conn, err := file.SyscallConn()
	if err == nil {
		err = file.SetReadDeadline(time.Time{}) // which fails if the poller did not take it
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		_ = conn.Read(func(uintptr) bool { g.announce(); return false }) // until the file is closed
	})
	return func() error {
		defer watching.Wait()
		return file.Close()
	}, nil
}
