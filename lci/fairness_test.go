package lci_test

import (
	"testing"

	"github.com/golci/golci/lci"
)

// Rank 1 keeps rank 0's ring full, and rank 0 only ever asks for rank 1's messages.
// They stop when rank 2, over TCP, has had its answers from rank 0's progress.
func TestBusySharedMemoryStarvesNoSocket(t *testing.T) {
	const flood, stop, questions = 0, 1, 20
	busy := setup{perHost: 2, opts: []lci.Option{lci.Transport("auto"), lci.ManualProgress()}}
	busy.run(t, 3, func(rt *lci.Runtime) {
		dev := rt.Device()
		heard := lci.NewCounter(dev)
		switch rt.Rank() {
		case 0:
			must(t, rt.World().Handle(1, heard))
			for last := make([]byte, 1); last[0] == 0; {
				_, err := lci.Recv().Device(dev).From(1).Tag(flood).Buf(last).Call()
				must(t, err)
			}
			if heard.Value() != questions {
				t.Errorf("%d of %d messages came over TCP during the flood", heard.Value(), questions)
			}
		case 1:
			must(t, lci.Recv().Device(dev).From(2).Tag(stop).Post(heard))
			for going := []byte{0}; heard.Value() == 0; dev.Progress() {
				for range 100 {
					must(t, lci.Send().Device(dev).To(0).Tag(flood).Buf(going).Call())
				}
			}
			must(t, lci.Send().Device(dev).To(0).Tag(flood).Buf([]byte{1}).Call())
		case 2:
			for range questions {
				must(t, lci.AM().Device(dev).To(0).RemoteComp(1).Call())
				must(t, dev.Drain(t.Context()))
			}
			must(t, lci.Send().Device(dev).To(1).Tag(stop).Call())
		}
	})
}
