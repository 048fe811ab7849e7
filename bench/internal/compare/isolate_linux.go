package compare

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// Isolated calls f on a thread whose network has only loopback, as do the
// processes that f starts. If no such network can be made, f is told why, and
// has the host's.
func Isolated(f func(refusal error) error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			done <- f(err)
		} else if err := raiseLoopback(); err != nil {
			done <- fmt.Errorf("bringing up loopback in a new network namespace: %w", err)
		} else {
			done <- f(nil)
		}
	}()
	return <-done
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
