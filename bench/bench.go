// Package bench is the body of lcibench, golci's benchmark suite.
package bench

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/golci/golci/bench/internal/report"
	"github.com/golci/golci/bench/internal/workload"
	"github.com/golci/golci/internal/settings"
	"github.com/golci/golci/lci"
)

// Main runs lcibench with those arguments, and returns its exit code.
func Main(args []string) int {
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, "lcibench:", err)
		return 1
	}
	return 0
}

func run(args []string) (err error) {
	i := slices.IndexFunc(workload.All, func(w *workload.Workload) bool { return len(args) > 0 && w.Name == args[0] })
	if i < 0 {
		return errors.New("usage: lcibench WORKLOAD [--size N] [--workers N] [--json]")
	}
	config := workload.Config{Devices: 1}
	flags := flag.NewFlagSet("lcibench", flag.ExitOnError)
	size := flags.String("size", "8", "bytes in a message")
	profile := flags.String("cpuprofile", "", "write a CPU profile to FILE.RANK")
	asJSON := flags.Bool("json", false, "print JSON")
	flags.IntVar(&config.Workers, "workers", 1, "goroutines a rank")
	flags.BoolVar(&config.Verify, "verify", false, "check payloads")
	flags.DurationVar(&config.Batch, "batch", workload.DefaultBatch, "the least time of a batch")
	_ = flags.Parse(args[1:])
	var ok bool
	if config.Size, ok = settings.ParseSize(*size); !ok {
		return fmt.Errorf("bad size %q", *size)
	}
	rt, err := lci.Init()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	if *profile != "" {
		file, err := os.Create(fmt.Sprint(*profile, ".", rt.Rank()))
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	r, err := workload.All[i].Measure(rt, config)
	if err != nil || rt.Rank() != 0 {
		return err
	}
	if *asJSON {
		r.NsPerOp = math.Round(r.NsPerOp*10) / 10
		return json.NewEncoder(os.Stdout).Encode(r.Line)
	}
	fmt.Println(r.Workload, report.Bytes(r.Size), report.Time(r.NsPerOp))
	return nil
}
