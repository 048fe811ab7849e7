package shm

import (
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golci/golci/internal/wire"
)

func TestRevokeEndsMappedCopies(t *testing.T) {
	owner, m := exposingPair(t)
	theirs := []byte{0}
	if !m.WriteMapped(theirs, []byte{1}) || !m.ReadMapped([]byte{0}, theirs) {
		t.Fatal("a copy failed before Revoke")
	}
	if !owner.peers[1].Revoke() {
		t.Error("a write that was over counts as under way")
	}
	if m.WriteMapped(theirs, []byte{2}) || m.ReadMapped([]byte{0}, theirs) || theirs[0] != 1 {
		t.Errorf("a copy went ahead after Revoke, and left %v", theirs)
	}
}

func TestRevokeWaitsForAWriteThatHasBegun(t *testing.T) {
	owner, m := exposingPair(t)
	var written atomic.Bool
	begun, over := make(chan struct{}), make(chan bool)
	go func() {
		over <- m.writing(func() bool {
			close(begun)
			for m.permitted() {
				time.Sleep(time.Millisecond)
			}
			written.Store(true)
			return true
		})
	}()
	<-begun
	if owner.peers[1].Revoke() && !written.Load() {
		t.Error("Revoke called the memory safe in the middle of a write")
	}
	<-over
}

func TestRevokeOfAPeerThatStoppedInAWrite(t *testing.T) {
	for name, sig := range map[string]unix.Signal{"paused": unix.SIGSTOP, "killed": unix.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			parent, child := withChild(t, func(child *rank, ready func()) {
				ready()
				child.await("the parent's ring", func() bool { return child.frames == 1 })
				child.peers[0].writing(func() bool {
					child.send(0, wire.Header{}, nil)
					time.Sleep(patience)
					return true
				})
			})
			parent.send(1, wire.Header{}, nil)
			parent.await("the write", func() bool { return parent.frames == 1 })
			signal(t, child, sig)
			parent.Drop(1, &parent.inbound) // as on the job's verdict, right or wrong
			if safe := parent.peers[1].Revoke(); safe != (sig == unix.SIGKILL) {
				t.Errorf("Revoke returned %t", safe)
			}
		})
	}
}
