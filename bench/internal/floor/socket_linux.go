package floor

import (
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// connect returns the two ends of a TCP connection on loopback.
func connect() (ends [2]*net.TCPConn, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return ends, err
	}
	defer listener.Close()
	if ends[0], err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		return ends, err
	}
	if ends[1], err = listener.AcceptTCP(); err != nil {
		return ends, errors.Join(err, ends[0].Close())
	}
	return ends, nil
}

// pingPong makes bare system calls on conn, which never block.
func pingPong(conn *net.TCPConn, serves bool, rounds int, out, in []byte) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		for turn := 0; turn < 2*rounds && err == nil; turn++ {
			if serves == (turn%2 == 0) {
				err = moveAll(unix.Write, int(fd), out)
			} else {
				err = moveAll(unix.Read, int(fd), in)
			}
		}
	})
	if err != nil {
		conn.Close() // which ends the other side's polling
	}
	return errors.Join(controlErr, err)
}

func moveAll(move func(fd int, buf []byte) (int, error), fd int, buf []byte) error {
	for len(buf) > 0 {
		switch n, err := move(fd, buf); {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			buf = buf[n:]
		}
	}
	return nil
}
