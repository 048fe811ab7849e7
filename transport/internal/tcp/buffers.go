package tcp

import "math/bits"

const (
	// minBuffer is the size of the smallest buffer.
	minBuffer = 1 << 10
	// maxSpare bounds the bytes that a carrier keeps for reuse.
	maxSpare = 16 << 20
)

// buffers lends a carrier's connections their memory, so that a quiet one holds
// none. Capacities are powers of two.
type buffers struct {
	free  [bits.UintSize][][]byte // by the logarithm of the capacity
	spare int
}

// get returns an empty buffer with room for n bytes.
func (p *buffers) get(n int) []byte {
	class := bits.Len(uint(max(n, minBuffer) - 1))
	free := p.free[class]
	if len(free) == 0 {
		return make([]byte, 0, 1<<class)
	}
	b := free[len(free)-1]
	free[len(free)-1] = nil
	p.free[class] = free[:len(free)-1]
	p.spare -= cap(b)
	return b
}

// put takes back what get returned, or nil.
func (p *buffers) put(b []byte) {
	if b != nil && p.spare+cap(b) <= maxSpare {
		class := bits.Len(uint(cap(b) - 1))
		p.free[class] = append(p.free[class], b[:0])
		p.spare += cap(b)
	}
}

// A queue holds bytes in a borrowed buffer.
type queue struct {
	buf   []byte // nil when nothing is borrowed
	start int    // what comes before has been consumed
}

func (q *queue) bytes() []byte { return q.buf[q.start:] }
func (q *queue) len() int      { return len(q.buf) - q.start }

// reserve makes room to append n bytes to q.buf.
func (q *queue) reserve(p *buffers, n int) {
	switch {
	case len(q.buf)+n <= cap(q.buf):
	case q.len()+n <= cap(q.buf):
		q.buf, q.start = append(q.buf[:0], q.bytes()...), 0
	default:
		grown := append(p.get(q.len()+n), q.bytes()...)
		p.put(q.buf)
		q.buf, q.start = grown, 0
	}
}

// consume drops the first n bytes, and returns the buffer if none remain.
func (q *queue) consume(p *buffers, n int) {
	if q.start += n; q.start == len(q.buf) {
		p.put(q.buf)
		*q = queue{}
	}
}
