package launcher

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A stream's buffer starts small, as most ranks say little, and doubles while
// reads fill it, up to a pipe's capacity. Only a longer line takes it further.
const (
	minStreamBuffer = 1 << 10
	maxStreamBuffer = 64 << 10
)

// sink is a file on which lines from many streams meet.
type sink struct {
	failed chan<- error // gets the first error, and has room for it

	mu       sync.Mutex
	file     *os.File // nil after an error, when output is dropped
	openLine bool     // the last write did not end with a newline
}

// newSinks returns the sinks for standard output and error. They are one if
// the files are, since a long write to a pipe or terminal is not atomic.
func newSinks(failed chan<- error) (stdout, stderr *sink) {
	stdout = &sink{file: os.Stdout, failed: failed}
	outInfo, outErr := os.Stdout.Stat()
	errInfo, errErr := os.Stderr.Stat()
	if outErr == nil && errErr == nil && os.SameFile(outInfo, errInfo) {
		return stdout, stdout
	}
	return stdout, &sink{file: os.Stderr, failed: failed}
}

// write puts text out in one piece, from the start of a line.
func (s *sink) write(text []byte) {
	if len(text) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return
	}
	if s.openLine {
		text = append([]byte{'\n'}, text...)
	}
	s.openLine = text[len(text)-1] != '\n'
	if _, err := s.file.Write(text); err != nil {
		s.file = nil
		s.failed <- err
	}
}

// copyLines copies src to dst in whole lines, each after tag, and then what
// follows the last newline.
//
// An unfinished line is held in memory, however long. To stream it would keep
// other ranks from dst, and its rank may be waiting for one of them.
func copyLines(dst *sink, src io.Reader, tag string) {
	buf := make([]byte, 0, minStreamBuffer)
	for {
		held := len(buf)
		n, err := src.Read(buf[held:cap(buf)])
		buf = buf[:held+n]
		if err != nil {
			dst.write(tagLines(buf, tag))
			return
		}
		filled := len(buf) == cap(buf)
		if i := bytes.LastIndexByte(buf[held:], '\n'); i >= 0 {
			end := held + i + 1
			dst.write(tagLines(buf[:end], tag))
			buf = append(buf[:0], buf[end:]...)
		}
		if filled && cap(buf) < maxStreamBuffer || len(buf) == cap(buf) {
			buf = slices.Grow(buf, 2*cap(buf)-len(buf))
		}
	}
}

func tagLines(text []byte, tag string) []byte {
	if tag == "" {
		return text
	}
	tagged := make([]byte, 0, len(text)+len(tag)*(1+bytes.Count(text, []byte{'\n'})))
	for line := range bytes.Lines(text) {
		tagged = append(append(tagged, tag...), line...)
	}
	return tagged
}

// outputPipe is the launcher's end of a rank's standard output or error.
type outputPipe struct {
	file *os.File
	rest io.Reader // what the pipe held when Read noticed finish
}

// finish makes Read end after what the pipe holds, even if some process keeps
// the other end open. Any goroutine may call it.
func (p *outputPipe) finish() {
	_ = p.file.SetReadDeadline(time.Now()) // fails only if the pipe has been read and closed
}

func (p *outputPipe) Read(buf []byte) (int, error) {
	if p.rest == nil {
		n, err := p.file.Read(buf)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		held, err := unix.IoctlGetUint32(int(p.file.Fd()), unix.TIOCINQ)
		if err := errors.Join(err, p.file.SetReadDeadline(time.Time{})); err != nil {
			return 0, err
		}
		p.rest = io.LimitReader(p.file, int64(held))
	}
	return p.rest.Read(buf)
}
