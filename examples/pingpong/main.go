// Pingpong bounces a counter between ranks 0 and 1, and prints the time of a
// round trip. Any other ranks sit it out.
//
//	lcirun -n 2 ./examples/pingpong
package main

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/golci/golci/lci"
)

const rounds = 500

func main() {
	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(rt), rt.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(rt *lci.Runtime) error {
	if rt.Size() < 2 {
		return errors.New("pingpong needs two ranks: start it with lcirun -n 2")
	}
	if rt.Rank() >= 2 {
		return nil
	}

	// A builder may be run again and again.
	peer, ball := 1-rt.Rank(), []int64{0}
	send := lci.Send().To(peer).Buf(lci.Bytes(ball)).Runtime(rt)
	recv := lci.Recv().From(peer).Buf(lci.Bytes(ball)).Runtime(rt)

	start := time.Now()
	for hit := range int64(2 * rounds) {
		var err error
		if hit%2 == int64(rt.Rank()) {
			ball[0]++
			err = send.Call()
		} else {
			_, err = recv.Call()
		}
		if err != nil {
			return err
		}
		if ball[0] != hit+1 {
			return fmt.Errorf("the counter is %d after %d hits", ball[0], hit+1)
		}
	}
	if rt.Rank() == 0 {
		fmt.Printf("%d round trips of %v each, connecting included\n", rounds, time.Since(start)/rounds)
	}
	return nil
}
