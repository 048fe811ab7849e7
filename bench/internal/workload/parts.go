package workload

import (
	"context"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/matching"
)

// matchingAlone drives the matching tables with no device. An operation is one
// entry added and taken.
func matchingAlone(t *trial) (plan, error) {
	var receives matching.Receives[int]
	var messages matching.Messages[int]
	entries := make([]matching.Receive[int], depth)
	return plan{ops: 2 * depth, run: each(func(k int) error {
		for tag := range depth {
			receives.Post(&entries[tag], matching.Key{Tag: tag}, k+tag+1)
		}
		for tag := depth - 1; tag >= 0; tag-- {
			got, _ := receives.Take(matching.Key{Tag: tag})
			t.checkNumber("the matched receive", got, k+tag+1)
		}
		for tag := range depth {
			messages.Hold(matching.Key{Tag: tag}).Value = k + tag + 1
		}
		for tag := depth - 1; tag >= 0; tag-- {
			m := messages.Find(matching.Key{Tag: tag})
			t.checkNumber("the matched message", m.Value, k+tag+1)
			messages.Remove(m)
		}
		return nil
	})}, nil
}

func queueAlone(t *trial) (plan, error) {
	queue := lci.NewQueue(t.rt.Device())
	return plan{ops: fullWindow, run: each(func(k int) error {
		for w := range fullWindow {
			queue.Signal(lci.Status{State: lci.Done, Tag: k + w})
		}
		for w := range fullWindow {
			st, err := queue.Wait(context.Background())
			if err != nil {
				return err
			}
			t.checkNumber("the status's tag", st.Tag, k+w)
		}
		return nil
	})}, nil
}
