package halo_test

import (
	"context"
	"fmt"
	"log"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/halo"
)

// Each rank has four cells of a ring. Alone, a rank is its own neighbour.
func Example() {
	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	grid, err := halo.NewGrid(rt.World(), []int{rt.Size()}, []bool{true})
	if err != nil {
		log.Fatal(err)
	}
	defer grid.Close()
	x, err := halo.Plan[float64](grid).Local(4).Depth(1).Call()
	if err != nil {
		log.Fatal(err)
	}
	defer x.Close()

	field := []float64{0, 1, 2, 3, 4, 0}
	if err := x.Start(field); err != nil {
		log.Fatal(err)
	}
	err = x.Wait(context.Background(), func(dim int) { fmt.Println("dimension", dim, "is here:", field) })
	if err != nil {
		log.Fatal(err)
	}
	// Output: dimension 0 is here: [4 1 2 3 4 1]
}
