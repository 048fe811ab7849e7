package bootstrap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Each step takes some ranks away at once, until one is left. All that remain
// must hear of each, once, with the right cause.
func TestSurvivorsHearOfEveryDeparture(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			const size = 24
			random := rand.New(rand.NewPCG(seed, 0))
			ranks := joinAll(t, byHand(t, size))
			order := random.Perm(size)
			if seed == 0 {
				slices.Sort(order) // rank 0 first, and neighbours together
			}
			for gone := 0; gone < size-1; {
				step := order[gone:min(gone+1+random.IntN(12), size-1)]
				gone += len(step)
				cut := random.IntN(len(step) + 1)
				depart := func(group []int, act func(*child), cause string, witnesses []*child) {
					for _, rank := range group {
						act(ranks[rank])
					}
					for _, c := range witnesses {
						for _, rank := range group {
							c.hears(rank, cause)
						}
					}
				}
				survivors := without(ranks, order[:gone]...)
				depart(step[:cut], func(c *child) { c.tell("leave", "exit") }, "has closed", survivors)
				depart(step[cut:], (*child).kill, "has died", survivors)
			}
			last := ranks[order[size-1]]
			last.tell("leave", "exit")
			if code := last.wait(); code != 0 || strings.Contains(strings.Join(last.held, "\n"), "left ") {
				t.Errorf("the last rank exits with %d, and also said %q", code, last.held)
			}
		})
	}
}

// Most ranks are not neighbours of the one that stays, and their neighbours
// exit as they do.
func TestAllButOneLeaveAndExitAtOnce(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, byHand(t, 40))
	for _, c := range without(ranks, 7) {
		c.tell("leave", "exit")
	}
	for rank := range ranks {
		if rank != 7 {
			ranks[7].hears(rank, "has closed")
		}
	}
}

func TestPausedRanksAreAliveAndHoldUpNobody(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, byHand(t, 20))
	paused := []int{1, 2, 3, 4, 16, 17, 18, 19} // all of rank 0's neighbours
	for _, rank := range paused {
		ranks[rank].pause()
	}
	ranks[10].kill()
	ranks[0].tell("leave", "exit")
	ranks[0].expect("out")
	for _, c := range without(ranks, append(paused, 0, 10)...) {
		c.hears(0, "has closed")
		c.hears(10, "has died")
	}
	for _, rank := range paused {
		ranks[rank].resume()
	}
	for _, rank := range paused {
		ranks[rank].hears(0, "has closed")
		ranks[rank].hears(10, "has died")
		ranks[rank].tell("leave")
		ranks[9].hears(rank, "has closed")
	}
}

func TestPausedRankHearsOfLeavesAfterAllHaveExited(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, byHand(t, 9))
	ranks[4].pause()
	for _, c := range without(ranks, 4) {
		c.tell("leave", "exit")
		c.wait()
	}
	ranks[4].resume()
	for _, rank := range []int{0, 1, 2, 3, 5, 6, 7, 8} {
		ranks[4].hears(rank, "has closed")
	}
}

func TestJoinFails(t *testing.T) {
	t.Parallel()
	ranks := byHand(t, 4)
	ranks[0].tell("join 50ms")
	ranks[0].expect("error ", "ranks 1-3 did not join", "deadline exceeded")
	ranks[1].tell("join")
	ranks[1].hears(0, "has closed")
	ranks[3].info()
	ranks[3].kill()
	ranks[1].expect("error ", "rank 3 has died")
	ranks[1].tell("join") // a later session
	ranks[1].expect("error ", "rank 3 has died")
}

func TestAbortEndsEveryRank(t *testing.T) {
	t.Parallel()
	ranks := joinAll(t, byHand(t, 20))
	ranks[0].kill()
	ranks[6].pause()
	ranks[5].tell("abort 5 42")
	ranks[5].expect("lci: rank 5 aborted the job with code 42: out of cheese")
	for _, c := range append(without(ranks, 0, 6), ranks[6]) {
		if c == ranks[6] {
			c.resume()
		}
		if code := c.wait(); code != 42 || strings.Contains(strings.Join(c.held, "\n"), "cheese") {
			t.Errorf("%s exits with %d: %q", c.name, code, c.held)
		}
	}
}

func TestRoundsLeakNothing(t *testing.T) {
	t.Parallel()
	ranks := byHand(t, 3)
	usage := func(rounds int) (heap, goroutines, files int) {
		for _, c := range ranks {
			c.tell(fmt.Sprint("rounds ", rounds), "usage")
		}
		_, err := fmt.Sscan(ranks[1].next("usage "), &heap, &goroutines, &files)
		must(err)
		return heap, goroutines, files
	}
	heap, goroutines, files := usage(50)
	// One remembered session is over 1 KiB. A goroutine or two may be passing through.
	if h, g, f := usage(2000); h > heap+100<<10 || g > goroutines+2 || f > files {
		t.Errorf("heap, goroutines and descriptors went from %d, %d, %d to %d, %d, %d", heap, goroutines, files, h, g, f)
	}
}

func TestLinksAreFew(t *testing.T) {
	t.Parallel()
	const size = 64
	total := 0
	for _, c := range joinAll(t, byHand(t, size)) {
		total += len(sockets(c))
	}
	// Ten links and a listener, and spares while a neighbour is slow.
	if total > 24*size {
		t.Errorf("%d ranks hold %d sockets", size, total)
	}
}
