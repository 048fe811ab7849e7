package lci

import (
	"github.com/golci/golci/completion"
	"github.com/golci/golci/internal/op"
)

// Each verb first offers a plain, valid operation to the device's direct path.
// Whatever that declines goes the general way, which also explains what is wrong.

// live reports whether the operation's context, if it has one, has not ended.
func (s *scope) live() bool { return s.ctx == nil || s.ctx.Err() == nil }

// plain reports whether a message names one member and one tag, and is all of its buffer.
func (s *scope) plain(m *op.Message, space *op.Space) bool {
	return space != nil && s.given&givenPeer != 0 && uint(m.Peer) < uint(space.Group.Size) && m.Tag >= 0 && m.Layout == nil && !m.Alloc
}

func (s *scope) sendNow(m *op.Message, posted bool) bool {
	remote := int64(-1)
	if s.given&givenRemoteComp != 0 {
		remote = int64(m.Remote)
	}
	e, space := s.route()
	return s.plain(m, space) && m.Active == (remote >= 0) && s.live() && e.SendNow(space, m.Peer, m.Tag, m.Buf, remote, posted)
}

func (s *scope) callSend(m *op.Message) error {
	if s.sendNow(m, false) {
		return nil
	}
	return s.send(m, op.Block, nil, new(Status))
}

func (s *scope) postSend(m *op.Message, c Comp) error {
	if counter, ok := c.(*Counter); ok && counter != nil {
		if s.sendNow(m, true) {
			(*completion.Counter)(counter).Add()
			return nil
		}
	} else if signalsAtOnce(c) && s.sendNow(m, true) {
		if c != nil {
			c.Signal(s.sent(m))
		}
		return nil
	}
	return s.send(m, op.Post, coreComp(c), new(Status))
}

func (s *scope) trySend(m *op.Message, c Comp) (st Status, err error) {
	if s.sendNow(m, true) {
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
	if e, space := s.route(); s.plain(m, space) && s.live() {
		if n := e.RecvNow(space, m.Peer, m.Tag, m.Buf); n >= 0 {
			st.State, st.Rank, st.Tag, st.Size, st.Buf, st.UserData = Done, m.Peer, m.Tag, n, m.Buf[:n], s.userData
			return nil
		}
	}
	return s.recv(m, op.Block, nil, st)
}

func (s *scope) postRecv(m *op.Message, c Comp) error {
	if counter, ok := c.(*Counter); ok && counter != nil && s.ctx == nil {
		if e, space := s.route(); s.plain(m, space) && e.RecvLater(space, m.Peer, m.Tag, m.Buf, (*completion.Counter)(counter)) {
			return nil
		}
	}
	return s.recv(m, op.Post, coreComp(c), new(Status))
}

func (s *scope) callAccess(a *op.Access) (old uint64, err error) {
	// The mapping knows the bounds, and that the region was issued.
	if e, space := s.route(); e != nil && !a.Signal && a.Tag >= 0 && s.live() {
		if old, done := e.ReachNow(space, a); done {
			return old, nil
		}
	}
	var st Status
	err = s.reach(a, op.Block, nil, &st)
	return st.Value, err
}
