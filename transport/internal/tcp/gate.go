package tcp

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"github.com/cloudwego/netpoll"
)

// A gate has netpoll report that a descriptor is ready without reading from it.
// It is an epoll set that poses as a netpoll.Listener: netpoll calls Accept
// whenever a member is ready, and does nothing more if that returns nil, nil.
// Members are one-shot, so netpoll sleeps until someone asks again.
type gate struct {
	set    *epoll
	loop   netpoll.EventLoop
	served chan struct{} // closed once the loop can be shut down
	done   sync.WaitGroup

	mu      sync.Mutex
	members map[int]func() // by descriptor; nil once closed
}

func openGate(log *slog.Logger) (*gate, error) {
	if err := startNetpoll(); err != nil {
		return nil, err
	}
	loop, err := netpoll.NewEventLoop(nil)
	if err != nil {
		return nil, err
	}
	set, err := newEpoll()
	if err != nil {
		return nil, err
	}
	g := &gate{set: set, loop: loop, served: make(chan struct{}), members: make(map[int]func())}
	g.done.Go(func() {
		if err := loop.Serve(g); err != nil {
			log.Error("netpoll cannot watch the sockets", "error", err)
		}
	})
	<-g.served
	return g, nil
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

// join has ready called once after each ask. It runs on the poller that the
// whole process shares, so it must not block.
func (g *gate) join(fd int, ready func()) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.set.add(fd, fd, once); err != nil {
		return err
	}
	g.members[fd] = ready
	return nil
}

// ask replaces what a member is waiting for.
func (g *gate) ask(fd int, want interest) { g.set.change(fd, fd, want|once) }

func (g *gate) leave(fd int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.set.remove(fd)
	delete(g.members, fd)
}

func (g *gate) shutdown() error {
	err := g.loop.Shutdown(context.Background())
	g.done.Wait()
	return err
}

// Fd is called once, by Serve, under the lock that Shutdown takes.
func (g *gate) Fd() int {
	close(g.served)
	return g.set.fd
}

// Accept may still be called after Close.
func (g *gate) Accept() (net.Conn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members == nil {
		return nil, nil
	}
	for _, e := range g.set.ready() {
		if ready := g.members[e.key()]; ready != nil {
			ready()
		}
	}
	return nil, nil
}

// Close is called by netpoll, during shutdown.
func (g *gate) Close() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = nil
	g.set.close()
	return nil
}

func (g *gate) Addr() net.Addr { return &net.TCPAddr{} }

// A waiter lets one goroutine block on a socket until a context ends.
type waiter struct {
	ctx   context.Context
	gate  *gate
	sock  socket
	ready chan struct{}
}

// waiter makes s a member, until the waiter's release.
func (g *gate) waiter(ctx context.Context, s socket) (*waiter, error) {
	w := &waiter{ctx, g, s, make(chan struct{}, 1)}
	return w, g.join(int(s), func() { signal(w.ready) })
}

// signal fills a channel's one place, if it is empty.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *waiter) release() { w.gate.leave(int(w.sock)) }

func (w *waiter) wait(want interest) error {
	w.gate.ask(int(w.sock), want)
	select {
	case <-w.ready:
		return nil
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
}

func (w *waiter) Read(b []byte) (int, error) {
	for {
		if n, err := w.sock.read(b, nil); n > 0 || err != nil {
			return n, err
		}
		if err := w.wait(readable); err != nil {
			return 0, err
		}
	}
}

func (w *waiter) Write(b []byte) (int, error) {
	for written := 0; ; {
		n, err := w.sock.write(b[written:], nil)
		if written += n; written == len(b) || err != nil {
			return written, err
		}
		if err := w.wait(writable); err != nil {
			return written, err
		}
	}
}
