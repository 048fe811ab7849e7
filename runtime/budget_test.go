package runtime

import (
	"testing"

	"github.com/golci/golci/internal/settings"
)

func TestSharesStayWithinTheBudget(t *testing.T) {
	for _, budget := range []int{0, 1, 3, 63, 64, 1000, 64 << 20, 64<<20 + 3, settings.MaxBudget} {
		total, previous := 0, budget
		for slot := range 20_000 {
			share := budgetOf(slot, budget)
			if total += share; share < 0 || share > previous || total > budget {
				t.Fatalf("budget %d: device %d gets %d after one with %d, which makes %d", budget, slot, share, previous, total)
			}
			previous = share
		}
	}
}

func TestSharesOfTheDefaultBudget(t *testing.T) {
	for slot, want := range map[int]int{0: 48 << 20, 1: 4 << 20, 2: 4 << 20, 3: 1 << 20, 6: 1 << 20, 7: 256 << 10, 15: 64 << 10} {
		if got := budgetOf(slot, 64<<20); got != want {
			t.Errorf("device %d gets %d, want %d", slot, got, want)
		}
	}
}
