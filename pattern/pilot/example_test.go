package pilot_test

import (
	"context"
	"fmt"
	"log"

	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/pilot"
)

// Each rank sends a column of a 2 by 3 buffer to the next, which asks for it
// without naming a sender. Alone, a rank sends to itself.
func Example() {
	rt, err := lci.Init()
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	x, err := pilot.New(rt.World())
	if err != nil {
		log.Fatal(err)
	}
	defer x.Close()

	const id = 7
	whole := pilot.Box{Max: [3]int{2, 3, 1}}
	column := pilot.Box{Min: [3]int{0, 1, 0}, Max: [3]int{2, 2, 1}}
	have, got := []int32{1, 2, 3, 4, 5, 6}, make([]int32, 6)

	out, err := pilot.Send[int32](x).ID(id).To((rt.Rank()+1)%rt.Size()).Buf(have, whole).Box(column).Start()
	if err != nil {
		log.Fatal(err)
	}
	if err := pilot.Recv[int32](x).ID(id).Buf(got, whole).Region(column).Call(); err != nil {
		log.Fatal(err)
	}
	if err := out.Wait(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(got)
	// Output: [0 2 0 0 5 0]
}
