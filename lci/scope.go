package lci

import (
	"context"

	"github.com/golci/golci/internal/fault"
	"github.com/golci/golci/internal/op"
)

// scope is the part of a builder that says where its operation runs. Verbs only
// read a builder, so several goroutines may run the same one.
type scope struct {
	rt       *Runtime
	device   *Device
	endpoint *Endpoint
	group    *Group
	engine   *MatchingEngine
	ctx      context.Context
	userData any
	given    setters
}

// setters is a set of those that have been called.
type setters uint

const (
	givenRuntime setters = 1 << iota
	givenDevice
	givenEndpoint
	givenGroup
	givenEngine
	givenPeer // To, From, Root or Region
	givenRemoteComp
	givenSize

	givenHandles = givenRuntime | givenDevice | givenEndpoint | givenGroup | givenEngine
)

var errNoComp = fault.Invalidf("the completion object is nil")

// resolve completes c, and returns the endpoint. It allocates only to fail.
func (s *scope) resolve(c *op.Call) (*Endpoint, error) {
	c.Context, c.UserData = s.ctx, s.userData
	if s.given&givenHandles == 0 {
		if rt := defaultRuntime.Load(); rt != nil {
			c.Space = &rt.world.core.Space
			return rt.device.endpoint, nil
		}
		return nil, noDefault()
	}

	// Each handle implies those above it, and must agree with any that were given.
	rt, d, e, g := s.rt, s.device, s.endpoint, s.group
	agree := true
	if s.given&givenEndpoint != 0 {
		if e == nil || e.device == nil {
			return nil, badHandle("Endpoint")
		}
		agree, d = d == nil || d == e.device, e.device
	}
	if s.given&givenEngine != 0 {
		if s.engine == nil || s.engine.group == nil {
			return nil, badHandle("MatchingEngine")
		}
		agree, g = agree && (g == nil || g == s.engine.group), s.engine.group
	}
	if s.given&(givenDevice|givenEndpoint) != 0 {
		if d == nil || d.rt == nil {
			return nil, badHandle("Device")
		}
		agree, rt = agree && (rt == nil || rt == d.rt), d.rt
	}
	if s.given&(givenGroup|givenEngine) != 0 {
		if g == nil || g.rt == nil {
			return nil, badHandle("Group")
		}
		agree, rt = agree && (rt == nil || rt == g.rt), g.rt
	}
	if rt == nil || rt.core == nil {
		return nil, badHandle("Runtime")
	}
	if !agree {
		return nil, fault.Invalidf("the handles contradict each other: they belong to different runtimes, devices or groups")
	}

	switch {
	case s.engine != nil:
		c.Space = s.engine.space
	case g != nil:
		c.Space = &g.core.Space
	default:
		c.Space = &rt.world.core.Space
	}
	switch {
	case e != nil:
		return e, nil
	case d != nil:
		return d.endpoint, nil
	}
	return rt.device.endpoint, nil
}

func noDefault() error {
	kind := ErrInvalid
	if hadDefault.Load() {
		kind = ErrClosed
	}
	return fault.Newf(kind, "there is no open default runtime: call Init, or give a Runtime, Device or Group")
}

func badHandle(setter string) error {
	return fault.Invalidf("%s was given a nil or zero handle", setter)
}

func missing(setter string) error { return fault.Invalidf("%s is required", setter) }

func checkRank(what string, rank, size int) error {
	if uint(rank) >= uint(size) {
		return fault.Invalidf("%s %d is out of range in a group of %d", what, rank, size)
	}
	return nil
}

func checkTag(tag int) error {
	if tag < 0 {
		return fault.Invalidf("tag %d is negative", tag)
	}
	return nil
}

// reject fails a verb before anything is sent.
func (s *scope) reject(operation string, rank, tag int, err error, st *Status) error {
	st.Rank, st.Tag, st.UserData, st.Err = rank, tag, s.userData, within(operation, err)
	return st.Err
}
