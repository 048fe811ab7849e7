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
		var serving sync.WaitGroup
		listener := &gateListener{g, make(chan struct{})}
		serving.Go(func() {
			if err := loop.Serve(listener); err != nil {
				log.Error("netpoll cannot watch the sockets", "error", err)
			}
		})
		<-listener.served
		return func() error {
			defer serving.Wait()
			return loop.Shutdown(context.Background())
		}, nil
	}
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
