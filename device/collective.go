package device

import (
	"fmt"

	"github.com/golci/golci/internal/op"
	"github.com/golci/golci/internal/pool"
	"github.com/golci/golci/internal/schedule"
	"github.com/golci/golci/internal/wire"
	"github.com/golci/golci/matching"
)

// collectiveSpace is the bit that sets a space's collectives apart from its
// other messages. Their tag is their number in the space.
const collectiveSpace = 1

// run is a collective in progress: a schedule, and how far it has got. Call and
// Post differ only in who waits for its request.
type run struct {
	request   *request
	lineup    *lineup
	number    uint64
	signature signature
	buffers   [3][]byte // by schedule.Buffer
	reducer   schedule.Reducer

	next    int    // the step to start
	open    []bool // by step: it is a send or receive in flight
	pending int    // how many are
	queued  bool   // it is being advanced, or is in Device.advancing
	err     error

	// The schedule and the scratch buffer outlive the run, for the next like it.
	spec     schedule.Spec
	schedule schedule.Schedule
	scratch  []byte
}

// What a space keeps for its later collectives.
const (
	maxIdleRuns    = 8
	maxIdleScratch = 16 << 20
)

// Collective starts a collective, and writes its status to st.
func (d *Device) Collective(e *Endpoint, c *op.Call, args *op.Collective, st *op.Status) error {
	d.lock()
	r := d.newCall(collectiveKind, noPeer, e, c)
	r.arg = uint64(args.Spec.Kind)
	if !d.open(e, c) {
		return d.refuse(r, d.obstacle(e, c, nil), st)
	}

	l := d.lineup(c.Space.ID)
	l.space = c.Space
	run := l.newRun(args)
	run.request, r.run = r, run
	if broken := c.Space.Broken.Load(); broken != nil && l.failure == nil {
		d.breakLineup(l, run.number, *broken, true) // it failed on another device
	} else if l.failure != nil && run.number >= l.failsFrom {
		d.abort(run, l.failure)
	}
	d.advance(run)
	if r.stage != over {
		d.keepWatch()
	}
	return d.conclude(r, c, st)
}

func (l *lineup) newRun(args *op.Collective) *run {
	var r *run
	if last := len(l.idle) - 1; last >= 0 {
		r, l.idle = l.idle[last], l.idle[:last]
	} else {
		r = &run{lineup: l}
	}
	if r.spec != args.Spec || r.spec.Uneven {
		r.spec = args.Spec
		args.Plan(&r.schedule, &l.space.Group.Members, args.Spec, args.Counts)
		r.signature = sign(args, r.schedule.Algorithm)
		r.open = append(r.open[:0], make([]bool, len(r.schedule.Steps))...)
		if len(r.scratch) < r.schedule.Scratch {
			r.scratch = pool.Fresh(r.schedule.Scratch)
		}
	}
	r.buffers[schedule.SendBuf], r.buffers[schedule.RecvBuf], r.buffers[schedule.Scratch] = args.Send, args.Recv, r.scratch
	r.reducer, r.next, r.queued = args.Reducer, 0, true
	l.enter(r)
	return r
}

func (r *run) bytes(at schedule.Place, n int) []byte { return r.buffers[at.Buffer][at.Offset:][:n] }

// advance starts a run's steps until one has to wait, and ends it after the last.
func (d *Device) advance(r *run) {
	steps := r.schedule.Steps
	for ; r.err == nil && r.next < len(steps) && d.startStep(r, &steps[r.next]); r.next++ {
	}
	if r.queued = false; r.pending > 0 {
		return
	}

	request, err, l := r.request, r.err, r.lineup
	l.leave(r)
	r.request, r.buffers, r.reducer, r.err, request.run = nil, [3][]byte{}, nil, nil, nil
	if len(l.idle) < maxIdleRuns && len(r.scratch) <= maxIdleScratch {
		l.idle = append(l.idle, r)
	}
	d.finish(request, err)
}

// startStep returns false for a wait that is not over.
func (d *Device) startStep(r *run, s *schedule.Step) bool {
	switch s.Action {
	case schedule.Send:
		d.sendStep(r, s.Peer, r.bytes(s.A, s.Len))
	case schedule.Recv:
		d.recvStep(r, s.Peer, r.bytes(s.Dst, s.Len))
	case schedule.Copy:
		copy(r.bytes(s.Dst, s.Len), r.bytes(s.A, s.Len))
	case schedule.Reduce:
		d.reduceStep(r, s)
	case schedule.Wait:
		return !r.open[s.Step]
	case schedule.WaitAll:
		return r.pending == 0
	}
	return true
}

func (d *Device) sendStep(run *run, to int, buf []byte) {
	space, e := run.lineup.space, run.request.endpoint
	p := d.peer(space.Group.World(to))
	if d.sendAtOnce(e, p, wire.Header{Kind: wire.Eager, Space: space.ID | collectiveSpace, Tag: run.number, Arg: uint64(run.signature)}, buf) {
		return
	}
	r := d.newStep(run, sendKind, p.rank, buf)
	if p.gone != nil {
		d.finish(r, p.gone)
	} else if !e.outbox.Clear(p.rank) || !d.start(p, r) {
		d.postpone(p, r)
	}
}

func (d *Device) recvStep(run *run, from int, buf []byte) {
	space := run.lineup.space
	pattern := matching.Key{Space: space.ID | collectiveSpace, Rank: space.Group.World(from), Tag: int(run.number)}
	key, a, found := d.messages.Take(pattern)
	if found && a.offer == nil && a.arg == uint64(run.signature) && len(a.payload) == len(buf) {
		copy(buf, a.payload)
		d.consume(d.peers[key.Rank], a.payload)
		return
	}
	r := d.newStep(run, recvKind, pattern.Rank, buf)
	if found {
		d.pairHeld(r, key, &a)
	} else if gone := d.post(r, pattern); gone != nil {
		d.finish(r, gone)
	}
}

func (d *Device) newStep(run *run, k kind, peer int, buf []byte) *request {
	r := d.newRequest(k, peer)
	r.run, r.step, r.space, r.endpoint = run, run.next, run.lineup.space, run.request.endpoint
	r.tag, r.arg, r.buf, r.size = int(run.number), uint64(run.signature), buf, len(buf)
	run.open[r.step] = true
	run.pending++
	return r
}

// reduceStep turns a panic in the user's operator into the collective's failure,
// since it happens under the lock and perhaps on another goroutine than the caller's.
func (d *Device) reduceStep(r *run, s *schedule.Step) {
	if r.spec.Ordered {
		defer func() {
			if cause := recover(); cause != nil {
				d.breakLineup(r.lineup, r.number, fmt.Errorf("the operator panicked on rank %d: %v", r.lineup.space.Group.Rank, cause), true)
			}
		}()
	}
	r.reducer.Reduce(r.bytes(s.Dst, s.Len), r.bytes(s.A, s.Len), r.bytes(s.B, s.Len))
}

// stepDone notes that a run's send or receive is over. The run goes on in the
// same pass, but not from inside the transport's call.
func (d *Device) stepDone(r *run, step int, err error) {
	r.open[step] = false
	r.pending--
	d.requeue(r)
	if err != nil && r.err == nil {
		d.breakLineup(r.lineup, r.number, err, true)
	}
}

func (d *Device) requeue(r *run) {
	if !r.queued {
		r.queued = true
		d.advancing.Push(r.request.id)
		d.rouse()
	}
}

func (d *Device) advanceCollectives() {
	for d.advancing.Len() > 0 {
		d.advance(d.find(d.advancing.Pop()).run)
	}
}
