// Hello has every rank greet the next by active message, which needs no receive:
// it runs a handler at its target.
//
//	lcirun -n 4 ./examples/hello
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/golci/golci/lci"
)

// greetings is the id under which each rank takes them. Any value will do.
const greetings lci.RemoteComp = 1

func main() {
	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(rt), rt.Close()); err != nil {
		log.Fatal(err)
	}
}

func greeting(from int) string { return fmt.Sprint("hello from rank ", from) }

func run(rt *lci.Runtime) error {
	var heard string
	handled := lci.NewCounter(rt.Device())
	err := rt.World().Handle(greetings, lci.Handler(func(st lci.Status) {
		heard = string(st.Buf) // a copy, since Buf is only lent
		handled.Signal(st)
	}))
	if err != nil {
		return err
	}

	// No barrier is needed: a message that comes before Handle waits for it.
	next, previous := (rt.Rank()+1)%rt.Size(), (rt.Rank()+rt.Size()-1)%rt.Size()
	if err := lci.AM().To(next).RemoteComp(greetings).Buf([]byte(greeting(rt.Rank()))).Runtime(rt).Call(); err != nil {
		return err
	}
	if err := handled.Wait(context.Background(), 1); err != nil {
		return err
	}
	if heard != greeting(previous) {
		return fmt.Errorf("heard %q instead of rank %d's greeting", heard, previous)
	}
	fmt.Printf("rank %d heard %q\n", rt.Rank(), heard)
	return nil
}
