package simulation

import (
	"context"
	"testing"
	"time"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/lci/lcitest"
)

// Random programs seldom show these lost wake-ups, since any later traffic hides
// them: a rank buffers a frame to itself while its device's poller is asleep.
func TestSendBesideSleepingPoller(t *testing.T) {
	for name, send := range map[string]func(*lci.SendBuilder) error{
		"small call": (*lci.SendBuilder).Call,
		"small post": func(b *lci.SendBuilder) error { return b.Post(nil) },
		"large call": func(b *lci.SendBuilder) error { return b.Buf(make([]byte, 1<<17)).Call() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lcitest.Run(t, 1, func(rt *lci.Runtime) {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				received := make(chan error)
				// The second round finds the direct paths open, and comes after the one
				// tick of an idle device's watchdog.
				for _, nap := range []time.Duration{0, 300 * time.Millisecond} {
					go func() {
						_, err := lci.Recv().Runtime(rt).Context(ctx).From(0).Alloc().Call()
						received <- err
					}()
					time.Sleep(nap)
					if err := send(lci.Send().Runtime(rt).Context(ctx).To(0)); err != nil {
						t.Error(err)
					}
					if err := <-received; err != nil || ctx.Err() != nil {
						t.Errorf("the receive ended with %v, and its context with %v", err, ctx.Err())
					}
				}
			})
		})
	}
}
