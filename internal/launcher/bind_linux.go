package launcher

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// startBound calls start with the calling thread, which must be locked, pinned
// to rank's share of its CPUs. A child inherits that before it runs any code.
func startBound(rank, ranks int, start func() error) error {
	var allowed, share unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return fmt.Errorf("--bind: reading the allowed CPUs: %w", err)
	}
	var cpus []int
	for cpu, count := 0, allowed.Count(); len(cpus) < count; cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	for _, cpu := range shareOf(cpus, rank, ranks) {
		share.Set(cpu)
	}
	if err := unix.SchedSetaffinity(0, &share); err != nil {
		return fmt.Errorf("--bind: pinning rank %d: %w", rank, err)
	}
	return errors.Join(start(), unix.SchedSetaffinity(0, &allowed))
}

// shareOf cuts cpus into a run for each rank, or deals them out in turn if
// there are too few.
func shareOf(cpus []int, rank, ranks int) []int {
	if ranks > len(cpus) {
		return cpus[rank%len(cpus):][:1]
	}
	return cpus[rank*len(cpus)/ranks : (rank+1)*len(cpus)/ranks]
}
