package lci

import (
	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/op"
)

// send validates and starts a send or an active message.
func (s *scope) send(m *op.Message, verb op.Verb, comp op.Comp, st *Status) error {
	call := op.Call{Verb: verb, Comp: comp}
	e, err := s.resolve(&call)
	if err == nil {
		err = s.checkSend(m, call.Space.Group.Size)
	}
	if err == nil {
		return public(e.Send(&call, m, st))
	}
	if m.Active {
		return s.reject("active message", m.Peer, m.Tag, err, st)
	}
	return s.reject("send", m.Peer, m.Tag, err, st)
}

func (s *scope) checkSend(m *op.Message, size int) error {
	switch {
	case s.given&givenPeer == 0:
		return missing("To")
	case m.Active && s.given&givenRemoteComp == 0:
		return missing("RemoteComp")
	case uint(m.Peer) >= uint(size):
		return checkRank("rank", m.Peer, size)
	case m.Tag < 0:
		return checkTag(m.Tag)
	}
	return checkLayout(m)
}

// recv validates and starts a receive.
func (s *scope) recv(m *op.Message, verb op.Verb, comp op.Comp, st *Status) error {
	call := op.Call{Verb: verb, Comp: comp}
	e, err := s.resolve(&call)
	switch {
	case err != nil:
	case s.given&givenPeer == 0:
		err = missing("From")
	case uint(m.Peer) >= uint(call.Space.Group.Size) && m.Peer != AnyRank:
		err = checkRank("rank", m.Peer, call.Space.Group.Size)
	case m.Tag < 0 && m.Tag != AnyTag:
		err = checkTag(m.Tag)
	case comp == nil && verb != op.Block:
		err = errNoComp
	case m.Alloc && (m.Buf != nil || m.Layout != nil):
		err = fault.Invalidf("Alloc goes with neither Buf nor Layout")
	case m.Layout != nil:
		err = checkLayout(m)
	}
	if err != nil {
		return s.reject("recv", m.Peer, m.Tag, err, st)
	}
	if err := e.Recv(&call, m, st); err != nil {
		st.Err = public(err)
		return st.Err
	}
	return nil
}

func checkLayout(m *op.Message) error {
	if m.Layout != nil && len(m.Buf) < m.Layout.Extent() {
		return fault.Invalidf("the layout's array has %d bytes, but the buffer only %d", m.Layout.Extent(), len(m.Buf))
	}
	return nil
}
