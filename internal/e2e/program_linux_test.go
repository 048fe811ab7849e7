package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"

	"github.com/golci/golci/lci"
	"golang.org/x/sys/unix"
)

// This file is the ranks' side of a test. A rank that finds a fault panics.

// asRank is the first argument of a test binary that is to run a program.
const asRank = "as-rank"

var programs = map[string]func(argument string){}

// program registers a main function, and returns the means to make the command
// line that runs it with an argument.
func program[A any](name string, main func(A)) func(A) []string {
	programs[name] = func(text string) {
		var argument A
		must(json.Unmarshal([]byte(text), &argument))
		main(argument)
	}
	return func(argument A) []string {
		return []string{self, asRank, name, string(get(json.Marshal(argument)))}
	}
}

// joined is program for a main function that runs between Init and Close.
func joined[A any](name string, main func(*lci.Runtime, A)) func(A) []string {
	return program(name, func(argument A) {
		rt := get(lci.Init())
		main(rt, argument)
		must(rt.Close())
	})
}

// none is the argument of a program that needs none.
type none struct{}

// report hands a value to the test, which takes it with collect.
func report[T any](topic string, value T) {
	fmt.Printf("%s: %s\n", topic, get(json.Marshal(value)))
}

const cueSignal = unix.SIGUSR2

// hold reports this process's id, and sleeps until the test calls cue with it.
func hold(topic string) {
	cues := make(chan os.Signal, 1)
	signal.Notify(cues, cueSignal)
	defer signal.Stop(cues)
	report(topic, os.Getpid())
	<-cues
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func assert(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

// assertLost checks that err blames that rank.
func assertLost(err error, rank int) {
	lost, ok := errors.AsType[*lci.PeerError](err)
	assert(ok && lost.Rank == rank, "got the error %v, want a *PeerError for rank %d", err, rank)
}

const (
	maxPayload = 4*mib + 1
	seeds      = 65521 // a prime, so that no stride meets the same payload soon
)

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, maxPayload+seeds)
	get(rand.NewChaCha8([32]byte{}).Read(b))
	return b
})

// payload returns random bytes, not to be changed, that are the same on all ranks.
func payload(seed, size int) []byte { return noise()[seed%seeds:][:size] }

func assertPayload(what string, got []byte, seed, size int) {
	if !bytes.Equal(got, payload(seed, size)) {
		panic(fmt.Sprintf("%s: the %d bytes that came are not the %d of payload %d", what, len(got), size, seed))
	}
}

// assertTalks checks that all of a group's members can still reach each other.
func assertTalks(g *lci.Group) {
	n := g.Size()
	out, in := make([]int, n), make([]int, n)
	for peer := range n {
		out[peer] = g.Rank()*n + peer
	}
	must(lci.AllToAll().SendBuf(lci.Bytes(out)).RecvBuf(lci.Bytes(in)).Group(g).Call())
	for peer, got := range in {
		assert(got == peer*n+g.Rank(), "rank %d got %d from rank %d", g.Rank(), got, peer)
	}
}

// awaitLoss waits for a message that the rank never sends.
func awaitLoss(rank int) error {
	const unusedTag = 1 << 40
	_, err := lci.Recv().From(rank).Tag(unusedTag).Call()
	return err
}
