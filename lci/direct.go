package lci

import (
	"github.com/golci/golci/completion"
	"github.com/golci/golci/internal/op"
)

// Each verb first offers a plain, valid operation to the device's direct path.
// Whatever that declines goes the general way, which also explains what is wrong.
// What is rare is kept from inlining, so that the frames stay small.

// live reports whether the operation's context, if it has one, has not ended.
func (s *scope) live() bool { return s.ctx == nil || s.ctx.Err() == nil }

// plain reports whether a message names one member and one tag, and is all of its buffer.
func (s *scope) plain(m *op.Message, space *op.Space) bool {
	return space != nil && s.given&givenPeer != 0 && uint(m.Peer) < uint(space.Group.Size) && m.Tag >= 0 && m.Layout == nil && !m.Alloc &&
		m.Active == (s.given&givenRemoteComp != 0)
}

// remote returns an active message's remote completion, or -1 for a send.
func remote(m *op.Message) int64 {
	if m.Active {
		return int64(m.Remote)
	}
	return -1
}

// runSend is Post if posted, and otherwise Call, with a nil c.
func (s *scope) runSend(m *op.Message, c Comp, posted bool) error {
	e, space := s.usual()
	if e == nil {
		e, space = s.follow(nil)
	}
	counter, _ := c.(*Counter)
	if (counter != nil || signalsAtOnce(c)) && s.plain(m, space) && s.live() && e.SendNow(space, m.Peer, m.Tag, m.Buf, remote(m), posted) {
		if counter != nil {
			(*completion.Counter)(counter).Add()
		} else if c != nil {
			s.signalSent(m, c)
		}
		return nil
	}
	return s.sendGenerally(m, c, posted)
}

//go:noinline
func (s *scope) signalSent(m *op.Message, c Comp) { c.Signal(s.sent(m)) }

//go:noinline
func (s *scope) sendGenerally(m *op.Message, c Comp, posted bool) error {
	if posted {
		return s.send(m, op.Post, coreComp(c), new(Status))
	}
	return s.send(m, op.Block, nil, new(Status))
}

func (s *scope) trySend(m *op.Message, c Comp) (st Status, err error) {
	if e, space := s.follow(nil); s.plain(m, space) && s.live() && e.SendNow(space, m.Peer, m.Tag, m.Buf, remote(m), true) {
		return s.sent(m), nil
	}
	err = s.send(m, op.Try, coreComp(c), &st)
	return st, err
}

func (s *scope) sent(m *op.Message) Status {
	return Status{State: Done, Rank: m.Peer, Tag: m.Tag, Size: len(m.Buf), UserData: s.userData}
}

// signalsAtOnce reports whether c is nil or one of the library's own, which,
// unlike users' code, may be signalled from inside Post.
func signalsAtOnce(c Comp) bool {
	switch c := c.(type) {
	case *Sync:
		return c != nil
	case *Queue:
		return c != nil
	}
	return c == nil
}

func (s *scope) callRecv(m *op.Message, st *Status) error {
	e, space := s.usual()
	if e == nil {
		e, space = s.follow(nil)
	}
	if s.plain(m, space) && s.live() {
		if n := e.RecvNow(space, m.Peer, m.Tag, m.Buf); n >= 0 {
			st.State, st.Rank, st.Tag, st.Size, st.Buf, st.UserData = Done, m.Peer, m.Tag, n, m.Buf[:n], s.userData
			return nil
		}
	}
	return s.recv(m, op.Block, nil, st)
}

func (s *scope) postRecv(m *op.Message, c Comp) error {
	e, space := s.usual()
	if e == nil {
		e, space = s.follow(nil)
	}
	counter, _ := c.(*Counter)
	if counter != nil && s.ctx == nil && s.plain(m, space) && e.RecvLater(space, m.Peer, m.Tag, m.Buf, (*completion.Counter)(counter)) {
		return nil
	}
	return s.recv(m, op.Post, coreComp(c), new(Status))
}

func (s *scope) callAccess(a *op.Access) (old uint64, err error) {
	e, space := s.usual()
	if e == nil {
		e, space = s.follow(nil)
	}
	// The mapping knows the bounds, and that the region was issued.
	if e != nil && !a.Signal && a.Tag >= 0 && s.live() {
		if old, done := e.ReachNow(space, a); done {
			return old, nil
		}
	}
	var st Status
	err = s.reach(a, op.Block, nil, &st)
	return st.Value, err
}
