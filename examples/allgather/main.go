// Allgather has every rank contribute the square of its rank, and print them all.
//
//	lcirun -n 4 ./examples/allgather
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/golci/golci/lci"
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
	mine := []int64{int64(rt.Rank() * rt.Rank())}
	all := make([]int64, rt.Size())
	err := lci.AllGather().SendBuf(lci.Bytes(mine)).RecvBuf(lci.Bytes(all)).Device(rt.Device()).Call()
	if err != nil {
		return err
	}
	for rank, square := range all {
		if square != int64(rank*rank) {
			return fmt.Errorf("gathered %d from rank %d", square, rank)
		}
	}
	fmt.Printf("rank %d of %d gathered %v\n", rt.Rank(), rt.Size(), all)
	return nil
}
