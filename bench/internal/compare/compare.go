// Package compare measures golci beside Open MPI.
//
// A machine's speed drifts, so the programs take turns. A pair is one launch of
// ours and one of each of the peer's engines. The engine with the lower median
// is the one to beat, and the ratio is the median of the pairs' ratios.
package compare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/golci/golci/bench/internal/child"
	"github.com/golci/golci/bench/internal/report"
)

// hopeless is how many times slower than the other an engine must be in the
// first pair, to be left out of the rest.
const hopeless = 5

// Program is a contender: ours, or one engine of the peer.
type Program struct {
	Name    string
	Command func(context.Context, Launch) *exec.Cmd // it prints a JSON line for each size
}

// Launch is one run of a program. The Target's own size does not count.
type Launch struct {
	Target
	Sizes []int
	Batch time.Duration
}

// Comparison is the contenders and the method.
type Comparison struct {
	Ours        Program
	Engines     []Program
	Pairs       int
	Batch       time.Duration
	Timeout     time.Duration // for each size of a launch
	KeepEngines bool          // even those that are hopeless
}

// Measure returns a row for each of g's targets, and calls progress after each
// pair. A program that fails is noted in the row; the error is ctx's.
func (c *Comparison) Measure(ctx context.Context, g Group, progress func()) ([]Row, error) {
	rows := make([]Row, len(g))
	for i, target := range g {
		rows[i] = Row{Target: target, Ours: Series{Name: c.Ours.Name}}
		for _, engine := range c.Engines {
			rows[i].Engines = append(rows[i].Engines, Series{Name: engine.Name})
		}
	}
	for pair := range c.Pairs {
		c.turn(ctx, c.Ours, rows, func(r *Row) *Series { return &r.Ours })
		for e, engine := range c.Engines {
			c.turn(ctx, engine, rows, func(r *Row) *Series { return &r.Engines[e] })
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for i := 0; pair == 0 && !c.KeepEngines && i < len(rows); i++ {
			rows[i].dropHopeless()
		}
		progress()
	}
	for i := range rows {
		rows[i].judge()
	}
	return rows, nil
}

// turn adds one time to p's series in each row that still wants one. A failure
// is laid to the size that was running, and the later sizes get a new launch.
func (c *Comparison) turn(ctx context.Context, p Program, rows []Row, series func(*Row) *Series) {
	var sizes []int
	var waiting []*Series
	for i := range rows {
		if s := series(&rows[i]); s.running() && rows[i].Ours.running() {
			sizes, waiting = append(sizes, rows[i].Size), append(waiting, s)
		}
	}
	for len(sizes) > 0 && ctx.Err() == nil {
		times, err := c.launch(ctx, p, Launch{rows[0].Target, sizes, c.Batch})
		for i, ns := range times {
			waiting[i].Ns = append(waiting[i].Ns, ns)
		}
		if err == nil {
			return
		}
		failed := min(len(times), len(sizes)-1)
		waiting[failed].Failure = err.Error()
		sizes, waiting = sizes[failed+1:], waiting[failed+1:]
	}
}

// launch returns the times of the first sizes, and an error unless that is all of
// them and the program ended well.
func (c *Comparison) launch(ctx context.Context, p Program, l Launch) (times []float64, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.Timeout, func() { cancel(fmt.Errorf("stopped after %v without a result", c.Timeout)) })
	defer watchdog.Stop()

	var stderr bytes.Buffer
	cmd := p.Command(ctx, l)
	cmd.Stderr = &stderr
	err = child.Results(cmd, func(r report.Result) {
		if len(times) < len(l.Sizes) && r.Workload == l.Workload && r.Ranks == l.Ranks && r.Size == l.Sizes[len(times)] {
			times = append(times, r.NsPerOp)
			watchdog.Reset(c.Timeout)
		}
	})
	switch {
	case ctx.Err() != nil:
		return times, context.Cause(ctx)
	case err != nil:
		return times, fmt.Errorf("%w: %s", err, gist(stderr.String()))
	case len(times) < len(l.Sizes):
		return times, errors.New("ended without a result")
	}
	return times, nil
}

// gist returns the start of a program's complaint as one line, without the rules
// that Open MPI draws around it.
func gist(stderr string) string {
	const most = 40
	words := slices.DeleteFunc(strings.Fields(stderr), func(word string) bool { return strings.HasPrefix(word, "-----") })
	return strings.Join(words[:min(len(words), most)], " ")
}
