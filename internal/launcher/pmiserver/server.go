// Package pmiserver is the launcher's side of the PMI-1 protocol, for a job on
// one host: a key-value store and a barrier. Each request is a line, and so is
// its reply.
package pmiserver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
)

// The limits that clients are told, which are MPICH's. Each counts a final NUL.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024
)

// maxLine leaves room for a put with every field at its limit.
const maxLine = 2048

// Server serves the ranks of one job. It is safe for concurrent use.
type Server struct {
	size    int
	name    string
	barrier *barrier

	mu     sync.Mutex
	values map[string]string
}

// Abort is a rank's request to end the job.
type Abort struct {
	Code    int // an exit code, from 0 to 255
	Message string
}

// New returns a server for size ranks. If a rank leaves while others need it
// in the barrier, broken is called with that rank, once. It must not block.
func New(size int, broken func(absent int)) *Server {
	return &Server{
		size:    size,
		name:    "lcirun_" + strconv.Itoa(os.Getpid()),
		barrier: newBarrier(size, broken),
		// This tells MPICH programs that all ranks share a host.
		values: map[string]string{"PMI_process_mapping": fmt.Sprintf("(vector,(0,1,%d))", size)},
	}
}

// Leave records that rank will enter no more barriers, which fails the
// current one and all later ones.
func (s *Server) Leave(rank int) { s.barrier.leave(rank) }

// Serve answers rank's requests until it finalizes, aborts or hangs up. It
// returns nil unless the rank aborted; in that case alone it has not called Leave,
// so that the caller can stop the other ranks before they see an error.
func (s *Server) Serve(rank int, conn io.ReadWriter) *Abort {
	// A failed write is no reason to stop: the rank is gone, but an abort may
	// be among the requests that it left.
	reply := func(line string) { _, _ = io.WriteString(conn, line+"\n") }
	in := bufio.NewReaderSize(conn, maxLine)
	for {
		line, err := in.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			reply(refusal("error", "request is longer than %d bytes", maxLine))
		}
		if err != nil {
			s.Leave(rank)
			return nil
		}
		switch req, err := parseRequest(string(line[:len(line)-1])); {
		case err != nil:
			reply(refusal("error", "%v", err))
		case req["cmd"] == "abort":
			return &Abort{Code: abortCode(req["exitcode"]), Message: req["message"]}
		case req["cmd"] == "finalize":
			s.Leave(rank)
			reply("cmd=finalize_ack rc=0")
			return nil
		default:
			reply(s.answer(req))
		}
	}
}

// abortCode makes an exit code of text. Only 0 gives 0.
func abortCode(text string) int {
	code, err := strconv.Atoi(text)
	if err != nil || code != 0 && code&0xff == 0 {
		return 1
	}
	return code & 0xff
}

func (s *Server) answer(req request) string {
	switch req["cmd"] {
	case "init":
		if req["pmi_version"] != "1" {
			return refusal("response_to_init", "lcirun speaks PMI version 1 only")
		}
		return "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"
	case "get_maxes":
		return fmt.Sprintf("cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", maxName, maxKey, maxValue)
	case "get_appnum":
		return "cmd=appnum rc=0 appnum=0"
	case "get_universe_size":
		return "cmd=universe_size rc=0 size=" + strconv.Itoa(s.size)
	case "get_my_kvsname":
		return "cmd=my_kvsname rc=0 kvsname=" + s.name
	case "put":
		return s.put(req["key"], req["value"])
	case "get":
		return s.get(req["key"])
	case "barrier_in":
		if absent, ok := s.barrier.await(); !ok {
			return refusal("barrier_out", "rank %d left the job before the barrier", absent)
		}
		return "cmd=barrier_out rc=0"
	}
	return refusal("error", "lcirun does not support %q", req["cmd"])
}

func (s *Server) put(key, value string) string {
	if key == "" || len(key) >= maxKey {
		return refusal("put_result", "a key has 1 to %d bytes", maxKey-1)
	}
	if len(value) >= maxValue {
		return refusal("put_result", "a value has at most %d bytes", maxValue-1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[key] = value
	return "cmd=put_result rc=0"
}

func (s *Server) get(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	if !ok {
		return refusal("get_result", "key %q not found", key)
	}
	return "cmd=get_result rc=0 value=" + value
}
