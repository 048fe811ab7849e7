package pilot

import (
	"context"
	"fmt"

	"github.com/golci/golci/lci"
)

// Outgoing is a send that has been announced.
type Outgoing struct {
	x    *Exchange
	over *lci.Counter

	// These are under the exchange's lock.
	payload  *lci.SendBuilder // nil once started, or if there is none
	messages int              // those that have been posted
	failed   bool             // one of them did not get through
}

// announce needs the exchange's lock.
func (o *Outgoing) announce(to int, p pilot, payload *lci.SendBuilder) error {
	x := o.x
	o.over = x.newCounter()
	if p.box.Empty() {
		return nil
	}
	if payload != nil {
		p.tag = x.tags
		o.payload = payload.MatchingEngine(x.payloads).To(to).Tag(p.tag)
		x.tags++
		x.owed++
	}
	if to == p.source {
		return x.arbiter.announce(p)
	}
	kind, message := p.encode()
	return o.post(x.message(to, kind, message), 0)
}

// post starts a message that settles so many of the payloads owed. It needs the
// exchange's lock.
func (o *Outgoing) post(op lci.Operation, payloads int) error {
	x := o.x
	err := x.post(op, func(st lci.Status) {
		x.mu.Lock()
		if st.Err == nil {
			x.owed -= payloads
		} else {
			o.failed = true
			_ = x.fail(fmt.Errorf("pilot: %w", st.Err))
		}
		x.mu.Unlock()
		o.over.Signal(lci.Status{})
	})
	if err != nil {
		return fmt.Errorf("pilot: %w", err)
	}
	o.messages++
	return nil
}

// Start sends the payload, if it has not been started, and does not block. The
// box's elements must not be written from now until Wait succeeds.
func (o *Outgoing) Start() error {
	x := o.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if o.payload == nil {
		return nil
	}
	if x.failure != nil {
		return x.failure
	}
	if err := o.post(o.payload, 1); err != nil {
		return x.fail(err)
	}
	o.payload = nil
	return nil
}

// Wait starts the payload if need be, and returns when the buffer may be reused.
// If ctx ends, the send goes on, and Wait may be called again.
func (o *Outgoing) Wait(ctx context.Context) error {
	if err := o.Start(); err != nil {
		return err
	}
	if err := o.over.Wait(ctx, o.messages); err != nil { // messages is final once started
		return fmt.Errorf("pilot: %w", err)
	}
	o.x.mu.Lock()
	defer o.x.mu.Unlock()
	if o.failed {
		return o.x.failure
	}
	return nil
}
