package soak

import (
	"context"
	crand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"time"
)

const (
	// hangTime is how long a rank may take to reach its next stage.
	hangTime = 45 * time.Second
	// dumpTime is how long hung ranks get to say what they wait for.
	dumpTime = time.Second
	// A job has two spells of traffic, each of a few stretches and pauses up to this long.
	maxStretch = 120 * time.Millisecond
	// peerTimeout is short, since every cut waits for it.
	peerTimeout = "2s"
)

// job is one start of the ranks, and their fate.
type job struct {
	scenario
	size   int
	hosts  *network // nil if there are no namespaces
	random *rand.Rand

	living []*process
	pauses int
	total  tally
}

func (j *job) run(ctx context.Context) error {
	defer func() {
		for _, p := range j.living {
			p.kill()
		}
	}()
	if err := j.start(); err != nil {
		return err
	}
	if _, err := j.await(ctx, ready); err != nil {
		return err
	}
	j.harass()
	if j.blow != none {
		if err := j.strike(ctx); err != nil {
			return err
		}
	}
	j.harass()
	return j.finish(ctx)
}

func (j *job) hostOf(rank int) int {
	if j.transport == mixed {
		return 2 * rank / j.size
	}
	return 0
}

func (j *job) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	root, setting := "", string(j.transport)
	if j.transport == mixed {
		// A port for each job, since a cut leaves connections behind.
		root, setting = net.JoinHostPort(j.hosts.address(0), strconv.Itoa(10000+j.random.IntN(20000))), "auto"
	} else if root, err = freeAddress(); err != nil {
		return err
	}
	seed := strconv.FormatUint(j.random.Uint64(), 10)
	shared := []string{"LCI_SIZE=" + strconv.Itoa(j.size), "LCI_ROOT=" + root, "LCI_TOKEN=" + crand.Text(),
		"LCI_TRANSPORT=" + setting, "LCI_PEER_TIMEOUT=" + peerTimeout, dumpSetting,
		"LCI_BUDGET=" + []string{"256KiB", "4MiB", "64MiB"}[j.random.IntN(3)], "LCI_SINGLE_COPY=" + strconv.FormatBool(j.random.IntN(3) > 0)}
	for rank := range j.size {
		argv := []string{self, "soak", "--as-rank", "--seed", seed}
		if j.transport == mixed {
			argv = append([]string{"ip", "netns", "exec", j.hosts.host(j.hostOf(rank))}, argv...)
		}
		p, err := startProcess(rank, argv, append(slices.Clone(shared), "LCI_RANK="+strconv.Itoa(rank)))
		if err != nil {
			return err
		}
		j.living = append(j.living, p)
	}
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// harass lets traffic flow for a while, and pauses ranks in it.
func (j *job) harass() {
	stretch := func() { time.Sleep(time.Duration(j.random.Int64N(int64(maxStretch)))) }
	for range j.random.IntN(3) {
		stretch()
		p := j.living[j.random.IntN(len(j.living))]
		p.pause()
		stretch()
		p.resume()
		j.pauses++
	}
	stretch()
}

// strike kills a rank or cuts the hosts apart, and waits for each side to regroup.
func (j *job) strike(ctx context.Context) (err error) {
	if j.blow == kill {
		victim := j.random.IntN(j.size)
		j.living[victim].kill()
		j.living = slices.Delete(j.living, victim, victim+1)
	} else {
		if err := j.hosts.unplug(1); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, j.hosts.plug(1)) }()
	}
	for _, p := range j.living {
		if err := json.NewEncoder(p.orders).Encode(j.sideOf(p)); err != nil {
			return fmt.Errorf("rank %d has ended: %w", p.rank, err)
		}
	}
	_, err = j.await(ctx, regrouped)
	return err
}

// sideOf returns the ranks that p can reach after the blow, itself included.
func (j *job) sideOf(p *process) (side []int) {
	for _, q := range j.living {
		if j.blow != cut || j.hostOf(q.rank) == j.hostOf(p.rank) {
			side = append(side, q.rank)
		}
	}
	return side
}

func (j *job) finish(ctx context.Context) error {
	for _, p := range j.living {
		if err := p.orders.Close(); err != nil {
			return fmt.Errorf("rank %d has ended: %w", p.rank, err)
		}
	}
	reports, err := j.await(ctx, closed)
	if err != nil {
		return err
	}
	for i, p := range j.living {
		side, lost := j.sideOf(p), reports[i].Lost
		if len(side)+len(lost) != j.size || slices.ContainsFunc(lost, func(rank int) bool { return slices.Contains(side, rank) }) {
			return fmt.Errorf("rank %d lost ranks %v, but should have kept exactly %v", p.rank, lost, side)
		}
		j.total.add(reports[i].Tally)
	}
	_, err = j.await(ctx, exited)
	return err
}

// exited is the stage at which a rank's reports end.
const exited stage = "exited"

// await returns each living rank's next report, which must be of that stage.
func (j *job) await(ctx context.Context, want stage) (reports []report, _ error) {
	hung := time.After(hangTime)
	for _, p := range j.living {
		select {
		case r, open := <-p.reports:
			if !open && p.exit != nil {
				return nil, fmt.Errorf("rank %d failed: %w", p.rank, p.exit)
			}
			if !open {
				r.Stage = exited
			}
			if r.Stage != want {
				return nil, fmt.Errorf("rank %d is %s, where it should be %s", p.rank, r.Stage, want)
			}
			reports = append(reports, r)
		case <-hung:
			for _, q := range j.living {
				q.dump()
			}
			time.Sleep(dumpTime)
			return nil, fmt.Errorf("hang: rank %d is not %s after %v", p.rank, want, hangTime)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return reports, nil
}
