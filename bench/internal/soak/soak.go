// Package soak is a chaos run with real processes. Job after job, ranks exchange
// checksummed, numbered traffic of every kind while they are paused, killed and
// cut off. Anything lost, duplicated, corrupted or hung fails the run.
package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const maxRanks = 64 // each rank keeps buffers and goroutines for every other

// Main runs the soak with those command-line arguments, and returns the exit
// code. It starts its ranks by running this executable with the argument "soak"
// and further ones, which the program must pass to Main in turn.
func Main(args []string) int {
	flags := flag.NewFlagSet("soak", flag.ContinueOnError)
	duration := flags.Duration("duration", time.Minute, "start jobs for this long")
	seed := flags.Uint64("seed", 1, "decides the traffic and the faults")
	ranks := flags.Int("ranks", 4, fmt.Sprint("processes in each job, from 2 to ", maxRanks))
	asRank := flags.Bool("as-rank", false, "be one rank of a job; the soak passes this to its own processes")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() > 0:
		return complain(2, fmt.Errorf("unexpected argument %q", flags.Arg(0)))
	case *ranks < 2 || *ranks > maxRanks:
		return complain(2, fmt.Errorf("--ranks %d: want 2 to %d", *ranks, maxRanks))
	case *duration <= 0:
		return complain(2, fmt.Errorf("--duration %v: want a positive one, such as 10m", *duration))
	case *asRank:
		return complain(1, play(*seed))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return complain(1, run(ctx, *duration, *seed, *ranks))
}

// complain prints err and returns code, or returns 0 if err is nil.
func complain(code int, err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "soak:", err)
	return code
}

// scenario is a job's transport, and the blow that it takes besides pauses.
type scenario struct {
	transport transport
	blow      blow
}

type transport string

const (
	shm   transport = "shm"
	tcp   transport = "tcp"
	mixed transport = "mixed" // two hosts
)

type blow string

const (
	none blow = "pauses only"
	kill blow = "kill"
	cut  blow = "cut"
)

func run(ctx context.Context, duration time.Duration, seed uint64, ranks int) (err error) {
	scenarios := []scenario{{shm, kill}, {tcp, kill}, {mixed, kill}, {mixed, cut}, {shm, none}, {tcp, none}, {mixed, none}}
	hosts, err := newNetwork()
	if err != nil {
		fmt.Println("soak: no mixed transports and no cut links, since they need network namespaces:", err)
		scenarios = slices.DeleteFunc(scenarios, func(s scenario) bool { return s.transport == mixed })
	} else {
		defer func() { err = errors.Join(err, hosts.remove()) }()
	}

	var total tally
	pauses, jobs, began := 0, map[scenario]int{}, time.Now()
	for n := 0; n == 0 || time.Since(began) < duration; n++ {
		j := &job{scenario: scenarios[n%len(scenarios)], size: ranks, hosts: hosts, random: rand.New(rand.NewPCG(seed, uint64(n)))}
		if err := j.run(ctx); err != nil {
			return fmt.Errorf("job %d (%s, %s) of --seed %d --ranks %d: %w", n, j.transport, j.blow, seed, ranks, err)
		}
		total.add(j.total)
		pauses += j.pauses
		jobs[j.scenario]++
	}

	for _, s := range scenarios {
		fmt.Printf("%-5s  %-11s  %d jobs\n", s.transport, s.blow, jobs[s])
	}
	fmt.Printf("%d pauses, %d regroupings\n", pauses, total.Regroupings)
	fmt.Printf("checked by the survivors: %d messages, %d active messages, %d puts, %d gets, %d atomics, %d collectives, %d bytes\n",
		total.Messages, total.Active, total.Puts, total.Gets, total.Atomics, total.Collectives, total.Bytes)
	fmt.Printf("nothing lost, duplicated, corrupted or hung in %v\n", time.Since(began).Round(time.Second))
	return nil
}
