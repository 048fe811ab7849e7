package tcp

import (
	"math"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/golci/golci/internal/wire"
)

// A write spends most of its time finding pages and copying into them. Lending
// hands the socket the caller's own pages instead, by way of a pipe.
const (
	// A loan costs its message one more round trip. It is worth that from minLoan
	// bytes, and from loanPerMicrosecond for each microsecond of the round trip.
	minLoan            = 1 << 20
	loanPerMicrosecond = 8 << 10
	// A chunk shorter than this is copied, since lending takes two more calls.
	minLentChunk = 32 << 10
)

// WorthLending implements link.Lender.
func (k *conn) WorthLending(n int) bool {
	if n < minLoan || k.state != connected || k.c.pipe.refused {
		return false
	}
	info, err := unix.GetsockoptTCPInfo(int(k.sock), unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.Min_rtt != math.MaxUint32 && n >= int(info.Min_rtt)*loanPerMicrosecond
}

// Lend implements link.Lender.
func (k *conn) Lend(h wire.Header, payload []byte) int {
	pool, pipe := &k.c.buffers, &k.c.pipe
	if k.flush(); k.state != connected || k.out.len() > 0 || len(payload) < minLentChunk || !pipe.open() {
		return k.SendBulk(h, payload)
	}
	payload = k.chunk(payload)
	k.out.reserve(pool, headerSize)
	k.out.buf = appendHeader(k.out.buf, h, len(payload))
	n, err := k.sock.writeMore(k.out.bytes())
	k.out.consume(pool, n)
	sent := 0
	if n == headerSize {
		sent, err = pipe.pass(k.sock, payload)
	}
	if !k.wrote(err) {
		return 0
	}
	k.refused = false
	k.keep(payload[sent:])
	return len(payload)
}

// A pipe is empty between calls. The zero value has yet to be opened.
type pipe struct {
	ends    []int // for reading and for writing
	refused bool  // by the system, or by the settings
}

func (p *pipe) open() bool {
	if p.ends == nil && !p.refused {
		ends := make([]int, 2)
		if unix.Pipe2(ends, unix.O_NONBLOCK|unix.O_CLOEXEC) != nil {
			return false
		}
		p.ends = ends
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, maxBulk) // a small one only takes more calls
	}
	return !p.refused
}

func (p *pipe) close() {
	for _, fd := range p.ends {
		unix.Close(fd)
	}
	p.ends = nil
}

// pass gives s the pages of as much of b as it takes.
func (p *pipe) pass(s socket, b []byte) (sent int, err error) {
	for sent < len(b) {
		vector := unix.Iovec{Base: &b[sent], Len: uint64(len(b) - sent)}
		in, _, errno := unix.RawSyscall6(unix.SYS_VMSPLICE, uintptr(p.ends[1]), uintptr(unsafe.Pointer(&vector)), 1, unix.SPLICE_F_NONBLOCK, 0, 0)
		if errno != 0 {
			p.refused = errno == unix.EPERM || errno == unix.ENOSYS
			break
		}
		out, _, errno := unix.RawSyscall6(unix.SYS_SPLICE, uintptr(p.ends[0]), 0, uintptr(s), 0, in, unix.SPLICE_F_NONBLOCK)
		if errno == unix.EPERM || errno == unix.ENOSYS {
			p.refused, out, errno = true, 0, 0
		}
		n, err := result(out, errno)
		if sent += n; n < int(in) {
			p.close() // which is the cheapest way to empty it
			return sent, err
		}
	}
	return sent, nil
}
