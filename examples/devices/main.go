// Devices runs several ping-pongs at once, each in a goroutine with a device of
// its own. Devices share no lock, and a device hears only its peers' devices of
// the same number, so the games need no tags. Rank 0 plays rank 1, 2 plays 3,
// and so on.
//
//	lcirun -n 2 ./examples/devices
package main

import (
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/golci/golci/lci"
)

const (
	games  = 4
	rounds = 100
)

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
	if rt.Size()%2 != 0 {
		return errors.New("devices needs an even number of ranks: start it with lcirun -n 2")
	}

	// NewDevice is collective and numbers the devices, so one goroutine opens them all.
	devices := make([]*lci.Device, games)
	for game := range devices {
		var err error
		if devices[game], err = rt.NewDevice(); err != nil {
			return err
		}
	}

	var players sync.WaitGroup
	errs := make([]error, games)
	for game, d := range devices {
		// Closing the device also ends the peer's wait, if this side fails.
		players.Go(func() { errs[game] = errors.Join(play(d, rt.Rank(), game), d.Close()) })
	}
	players.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	fmt.Printf("rank %d played %d rounds on each of %d devices\n", rt.Rank(), rounds, games)
	return nil
}

type ball struct{ game, hit int }

// play has the even rank of a pair serve.
func play(d *lci.Device, rank, game int) error {
	peer, buf := rank^1, make([]ball, 1)
	for hit := range 2 * rounds {
		if hit%2 == rank%2 {
			buf[0] = ball{game, hit}
			if err := lci.Send().To(peer).Buf(lci.Bytes(buf)).Device(d).Call(); err != nil {
				return err
			}
			continue
		}
		if _, err := lci.Recv().From(peer).Buf(lci.Bytes(buf)).Device(d).Call(); err != nil {
			return err
		}
		if want := (ball{game, hit}); buf[0] != want {
			return fmt.Errorf("got %+v, want %+v", buf[0], want)
		}
	}
	return nil
}
