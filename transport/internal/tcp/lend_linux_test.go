package tcp

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/transport/internal/carriertest"
)

func TestLoanArrivesWhateverTheSystemRefuses(t *testing.T) {
	for name, call := range map[string]uint32{"nothing": unix.SYS_ACCT, "vmsplice": unix.SYS_VMSPLICE, "splice": unix.SYS_SPLICE} {
		a := newPlayer(0, func(cfg *link.Config) { cfg.SingleCopy = true })
		b := newSleeper(t, 1)
		defer a.Close()
		a.meet(b, loopback)
		a.reach(t, b)
		_, _ = rand.NewChaCha8([32]byte{}).Read(a.sink)
		lender := a.link.Traits().Lender
		carriertest.Refusing(t, call, func() {
			for at := 0; at < len(a.sink) && a.down == nil; b.Poll(b) {
				at += lender.Lend(wire.Header{Kind: wire.Data, Arg: uint64(at)}, a.sink[at:])
			}
		})
		for sent := false; b.owed == 0 && b.down == nil; b.Poll(b) {
			sent = sent || a.link.Send(wire.Header{Kind: wire.Eager, Space: answer}, nil)
			a.Flush()
		}
		if !bytes.Equal(b.sink, a.sink) {
			t.Errorf("with %s refused, the bytes changed", name)
		}
		if worth := lender.WorthLending(1 << 40); worth != (name == "nothing") {
			t.Errorf("with %s refused, WorthLending is %t", name, worth)
		}
	}
}
