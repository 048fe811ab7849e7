package tcp

import (
	"os"

	"golang.org/x/sys/unix"
)

// An interest is a set of things to be told about a descriptor.
type interest uint32

const (
	readable interest = unix.EPOLLIN
	writable interest = unix.EPOLLOUT
	once     interest = unix.EPOLLONESHOT
)

type event unix.EpollEvent

func (e event) key() int       { return int(e.Fd) }
func (e event) writable() bool { return interest(e.Events)&writable != 0 }

// An epoll is a level-triggered set of descriptors.
type epoll struct {
	fd     int
	events [64]event // bounds the work of one pass; the kernel rotates the rest in
}

func newEpoll() (*epoll, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	return &epoll{fd: fd}, nil
}

func (e *epoll) add(fd, key int, want interest) error {
	return e.control(unix.EPOLL_CTL_ADD, fd, key, want)
}

// change cannot fail for a descriptor that was added.
func (e *epoll) change(fd, key int, want interest) { _ = e.control(unix.EPOLL_CTL_MOD, fd, key, want) }

// remove comes before closing a descriptor, since a child between fork and exec
// would keep it in the set.
func (e *epoll) remove(fd int) { _ = e.control(unix.EPOLL_CTL_DEL, fd, 0, 0) }

func (e *epoll) control(op, fd, key int, want interest) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(e.fd, op, fd, &unix.EpollEvent{Events: uint32(want), Fd: int32(key)}))
}

func (e *epoll) close() { unix.Close(e.fd) }
