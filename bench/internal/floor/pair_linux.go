package floor

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrOneCPU says that a measurement between two CPUs cannot be made.
var ErrOneCPU = errors.New("it needs two CPUs, and this process may use only one")

// onTwoCPUs returns a function that times side 0 of work, while side 1 runs on the
// CPU that --bind would give a second rank.
func onTwoCPUs(work func(side, rounds int) error) func(rounds int) (time.Duration, error) {
	return func(rounds int) (time.Duration, error) {
		cpus, err := allowedCPUs()
		if err != nil {
			return 0, err
		}
		if len(cpus) < 2 || runtime.GOMAXPROCS(0) < 2 {
			return 0, ErrOneCPU
		}
		var (
			sides sync.WaitGroup
			ready atomic.Int32
			took  [2]time.Duration
			errs  [2]error
		)
		for side := range 2 {
			sides.Go(func() {
				runtime.LockOSThread() // for good, so that the pinned thread ends with the goroutine
				var set unix.CPUSet
				set.Set(cpus[side*len(cpus)/2])
				pinErr := unix.SchedSetaffinity(0, &set) // on failure, still serve the other side
				for ready.Add(1); ready.Load() < 2; {
					runtime.Gosched()
				}
				start := time.Now()
				errs[side] = errors.Join(pinErr, work(side, rounds))
				took[side] = time.Since(start)
			})
		}
		sides.Wait()
		return took[0], errors.Join(errs[:]...)
	}
}

func allowedCPUs() ([]int, error) {
	var set unix.CPUSet
	err := unix.SchedGetaffinity(0, &set)
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, err
}
