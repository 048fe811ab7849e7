package bench

import (
	"context"
	_ "embed" // for twinSource
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/golci/golci/bench/internal/compare"
	"github.com/golci/golci/bench/internal/report"
	"github.com/golci/golci/internal/settings"
)

// The twin has a directory without Go files, so that no package needs cgo.
//
//go:embed mpi/mpibench.c
var twinSource []byte

// comparison is the command line of compare.
type comparison struct {
	compare.Comparison
	prefix, file string
	only         []string
	sweep        bool
	sizes        []int
}

func compareCommand() *cobra.Command {
	c := &comparison{}
	cmd := &cobra.Command{
		Use:   "compare",
		Short: "run the reference workloads beside Open MPI, and judge the ratios",
		Long: `Compare builds the MPI twin of the reference workloads, and runs it in turn with
golci's, under both of Open MPI's engines. A ratio is golci's time over the better
engine's, so lower is better. The exit code is 1 if a row misses its "must".`,
		Example: `  lcibench compare --json table.json
  lcibench compare --mpi ~/openmpi --only 'shm latency' --only 'tcp.*1MiB'
  lcibench compare --sweep --batch 10ms --json sweep.json
  lcibench compare --size 4KiB:32KiB,12KiB --only shm`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.sweep = c.sweep || cmd.Flags().Changed("size")
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return c.run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.prefix, "mpi", "", "Open MPI's `DIR`, which holds bin/mpirun; by default PATH is searched")
	flags.StringArrayVar(&c.only, "only", nil, "run the rows whose names match this `REGEXP`, whatever the case and spaces; may be repeated")
	flags.BoolVar(&c.sweep, "sweep", false, fmt.Sprint("run latency and stream at every size, each held to a ratio of ", compare.SweepLimit))
	flags.Var(newFlag(&c.sizes, "SIZES", "0:64MiB", parseSizes), "size", "sweep these: "+sizesUsage)
	flags.Var(countFlag(&c.Pairs, 5, 1, maxCount), "pairs", "how many turns each program takes")
	addBatchFlag(flags, &c.Batch)
	flags.BoolVar(&c.KeepEngines, "keep-engines", false, "go on running an engine that took over 5 times the other's time in the first pair")
	flags.Var(durationFlag(&c.Timeout, 30*time.Second), "timeout", "stop a program that takes longer over one size")
	flags.StringVar(&c.file, "json", "", "save the results to `FILE`, for plot")
	return cmd
}

func (c *comparison) groups() ([]compare.Group, error) {
	only, err := compare.NewFilter(c.only)
	if err != nil {
		return nil, usagef("--only: %w", err)
	}
	groups := compare.Table(only)
	if c.sweep {
		groups = compare.Sweep(c.sizes, only)
	}
	if len(groups) == 0 {
		return nil, usagef("no row matches %q: rows have names such as \"shm latency 8 B\" and \"tcp stream 1 MiB\"", c.only)
	}
	return groups, nil
}

func (c *comparison) run(ctx context.Context) error {
	groups, err := c.groups()
	if err != nil {
		return err
	}
	if c.file != "" { // now, not after the first row
		if _, err := os.Stat(filepath.Dir(c.file)); err != nil {
			return fmt.Errorf("--json: %w", err)
		}
	}
	inForce, err := settings.FromEnvironment()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	peer, err := compare.FindOpenMPI(ctx, c.prefix)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "lcibench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c.Ours = compare.Ours(self)
	if c.Engines, err = peer.Build(ctx, twinSource, dir); err != nil {
		return err
	}
	record := &compare.Record{Machine: report.ThisMachine(), Settings: inForce.List(),
		Peer: peer.Version, Pairs: c.Pairs, Batch: c.Batch, Sweep: c.sweep}
	err = compare.Isolated(func(refusal error) error {
		if record.Isolated = refusal == nil; !record.Isolated {
			fmt.Fprintf(os.Stderr, "lcibench: using the host's network, as no namespace could be made (%v); \"unshare -r lcibench compare\" may allow one\n", refusal)
		}
		return c.measure(ctx, groups, record)
	})
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted")
	} else if err != nil {
		return err
	}
	return summarize(record)
}

// measure prints and saves the rows as they finish, so that an interruption loses none.
func (c *comparison) measure(ctx context.Context, groups []compare.Group, record *compare.Record) error {
	console := report.NewConsole(os.Stdout, os.Stderr, len(groups)*c.Pairs)
	defer console.Close()
	text := fmt.Sprintf("# %v\n# %s; pairs: %d; batches of %v\n%s", record.Machine, record.Peer, c.Pairs, c.Batch, compare.Heading)
	if err := console.Print(text); err != nil {
		return err
	}
	for _, g := range groups {
		console.Advance(0)
		rows, err := c.Measure(ctx, g, func() { console.Advance(1) })
		if err != nil {
			return err
		}
		record.Rows = append(record.Rows, rows...)
		for _, row := range rows {
			if err := console.Print(row.Text()); err != nil {
				return err
			}
		}
		if c.file != "" {
			if err := record.Save(c.file); err != nil {
				return err
			}
		}
	}
	return nil
}

func summarize(r *compare.Record) error {
	held := r.Count(compare.ReachedAim, compare.ReachedMust)
	fmt.Printf("# must: %d of %d reached", held, len(r.Rows))
	if !r.Sweep {
		fmt.Printf("; aim: %d", r.Count(compare.ReachedAim))
	}
	fmt.Println()
	if held < len(r.Rows) {
		return exitCode(exitFailure)
	}
	return nil
}
