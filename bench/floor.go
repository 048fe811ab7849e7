package bench

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/golci/golci/bench/internal/floor"
	"github.com/golci/golci/bench/internal/report"
)

// floors is the command line of floor.
type floors struct {
	sizes []int
	batch time.Duration
	output
}

func floorCommand() *cobra.Command {
	f := &floors{}
	cmd := &cobra.Command{
		Use:   "floor",
		Short: "measure the machine's own limits, with no library",
		Long: `Floor measures the limits against which the other figures can be read.

  cacheline  a round trip between two CPUs; half of it bounds shared-memory latency
  copy       one CPU's copy between two buffers
  socket     one way of a ping-pong on a bare TCP socket, between two CPUs that poll`,
		Example: "  lcibench floor\n  lcibench floor --size 1KiB:64MiB --format csv",
		Args:    noArguments,
		RunE:    func(*cobra.Command, []string) error { return f.run() },
	}
	cmd.Flags().Var(newFlag(&f.sizes, "SIZES", "8,4KiB,64KiB,1MiB", parseSizes), "size", sizesUsage)
	addBatchFlag(cmd.Flags(), &f.batch)
	f.addFlags(cmd.Flags())
	return cmd
}

func (f *floors) run() error {
	f.open(1 + 2*len(f.sizes))
	defer f.close()
	for _, limit := range []struct {
		sizes   []int
		measure func(size int, batch time.Duration) (report.Result, error)
	}{
		{[]int{0}, func(_ int, batch time.Duration) (report.Result, error) { return floor.CacheLine(batch) }},
		{f.sizes, floor.Copy},
		{f.sizes, floor.Socket},
	} {
		for _, size := range limit.sizes {
			r, err := limit.measure(size, f.batch)
			if errors.Is(err, floor.ErrOneCPU) {
				fmt.Fprintf(os.Stderr, "lcibench: no %s: %v\n", r.Workload, err)
				break
			} else if err != nil {
				return fmt.Errorf("%s: %w", r.Workload, err)
			}
			if err := f.print(r); err != nil {
				return err
			}
		}
	}
	return nil
}
