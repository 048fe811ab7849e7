package soak

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/golci/golci/lci"
)

const (
	onActive lci.RemoteComp = iota
	onPut
)

const (
	// A slot is room for one put, and then a word for atomics.
	slotSize = maxPayload + 8
	// A payload's tag is its number. The last message, which has the counts, has this.
	lastTag  = math.MaxInt
	maxBurst = 24
)

func (p *player) slot(rank int) []byte { return p.region.Bytes()[rank*slotSize:][:slotSize] }

// peer is the traffic with one rank, in both directions.
type peer struct {
	*player
	rank     int
	endpoint *lci.Endpoint
	lost     atomic.Bool

	sent    [collectives]int // by stream; speak's alone, as is fetched
	fetched tally

	mu       sync.Mutex
	received [collectives]ledger
}

// excuse returns err unless it says that this peer is gone. The soak checks that
// it really is.
func (q *peer) excuse(err error) error {
	if gone, ok := errors.AsType[*lci.PeerError](err); ok && gone.Rank == q.rank {
		q.lost.Store(true)
		return nil
	}
	return err
}

func (q *peer) next(s stream) label {
	q.sent[s]++
	return label{q.seed, s, q.rt.Rank(), q.rank, q.sent[s] - 1}
}

func (q *peer) speak() error {
	random := rand.New(rand.NewPCG(q.seed, uint64(q.rt.Rank()*maxRanks+q.rank)))
	moves := []func(*rand.Rand) error{q.burst, q.burst, q.call, q.putAndGet, q.count}
	for !q.stopping.Load() {
		if err := moves[random.IntN(len(moves))](random); err != nil {
			return err
		}
	}
	if err := q.endpoint.Drain(context.Background()); err != nil {
		return err
	}
	return lci.Send().Endpoint(q.endpoint).To(q.rank).Tag(lastTag).Buf(lci.Bytes(q.sent[:])).Call()
}

type operation interface {
	lci.Operation
	Call() error
}

// message returns the next send or active message, and its buffer.
func (q *peer) message(random *rand.Rand) (operation, []byte) {
	l := q.next([]stream{messages, activeMessages}[random.IntN(2)])
	buf := l.payload()
	if l.stream == messages {
		return lci.Send().Endpoint(q.endpoint).To(q.rank).Tag(l.number).Buf(buf), buf
	}
	return lci.AM().Endpoint(q.endpoint).To(q.rank).RemoteComp(onActive).Tag(l.number).Buf(buf), buf
}

// call wipes its buffer afterwards, as burst does, so that a late read shows.
func (q *peer) call(random *rand.Rand) error {
	m, buf := q.message(random)
	defer clear(buf)
	return m.Call()
}

func (q *peer) burst(random *rand.Rand) error {
	n, done := 1+random.IntN(maxBurst), lci.NewCounter(q.rt.Device())
	for range n {
		m, buf := q.message(random)
		if err := m.Post(lci.Handler(func(st lci.Status) { clear(buf); done.Signal(st) })); err != nil {
			return err
		}
	}
	return done.Wait(context.Background(), n)
}

func (q *peer) putAndGet(random *rand.Rand) error {
	l, offset := q.next(puts), q.rt.Rank()*slotSize
	buf := l.payload()
	put := lci.Put().Endpoint(q.endpoint).Region(q.remotes[q.rank]).Offset(offset).Buf(buf).RemoteComp(onPut).Tag(l.number)
	if random.IntN(2) == 0 {
		put.LocalCompletion()
	}
	if err := put.Call(); err != nil {
		return err
	}
	clear(buf)
	// The target's handler reads the slot, so it must have run before the next put.
	if err := q.endpoint.Drain(context.Background()); err != nil {
		return err
	}
	if err := lci.Get().Endpoint(q.endpoint).Region(q.remotes[q.rank]).Offset(offset).Buf(buf).Call(); err != nil {
		return err
	}
	q.fetched.Gets++
	q.fetched.Bytes += len(buf)
	return l.verify(buf, len(buf))
}

// count adds one to this rank's word at the peer, with any of the atomics.
func (q *peer) count(random *rand.Rand) error {
	region, offset, want := q.remotes[q.rank], q.rt.Rank()*slotSize+maxPayload, uint64(q.fetched.Atomics)
	old, err := []func() (uint64, error){
		lci.FetchAdd().Region(region).Offset(offset).Value(1).Call,
		lci.Swap().Region(region).Offset(offset).Value(want + 1).Call,
		lci.CompareSwap().Region(region).Offset(offset).Old(want).New(want + 1).Call,
	}[random.IntN(3)]()
	if err != nil {
		return err
	}
	if old != want {
		return fmt.Errorf("lost or duplicated: atomic %d on rank %d found the value %d", want, q.rank, old)
	}
	q.fetched.Atomics++
	return nil
}

func (q *peer) listen() error {
	room := make([]byte, maxPayload)
	for n := 0; ; n++ {
		recv := lci.Recv().From(q.rank).Tag(lci.AnyTag)
		if n%3 == 0 {
			recv.Alloc()
		} else {
			recv.Buf(room)
		}
		st, err := recv.Call()
		if err != nil {
			return err
		}
		if st.Tag == lastTag {
			return q.balance(lci.Slice[int](st.Buf))
		}
		if err := q.enter(messages, st.Tag, st.Buf); err != nil {
			return err
		}
	}
}

func (q *peer) enter(s stream, number int, b []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.received[s].enter(label{q.seed, s, q.rank, q.rt.Rank(), number}, b)
}

func (q *peer) balance(sent []int) (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for s := range collectives {
		err = errors.Join(err, q.received[s].balance(label{q.seed, s, q.rank, q.rt.Rank(), sent[s]}))
	}
	return err
}

// tally is for when the talking is over.
func (q *peer) tally() tally {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := q.fetched
	t.Messages, t.Active, t.Puts = q.received[messages].count, q.received[activeMessages].count, q.received[puts].count
	for _, g := range q.received {
		t.Bytes += g.bytes
	}
	return t
}
