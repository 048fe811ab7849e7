package shm

import (
	"testing"

	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/transport/internal/carriertest"
)

func TestConformance(t *testing.T) {
	for name, ringSize := range map[string]int{"default": 0, "tiny": 1} {
		t.Run(name, func(t *testing.T) {
			carriertest.Run(t, func(cfg link.Config) (link.Carrier, error) {
				cfg.RingSize = ringSize
				return Open(cfg)
			})
		})
	}
}
