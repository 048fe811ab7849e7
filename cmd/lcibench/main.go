// Lcibench measures golci, alone and beside Open MPI.
//
//	lcirun -n 2 --bind lcibench latency --size 8
//	lcibench compare
//
// "lcibench --help" lists the workloads and the other commands.
package main

import (
	"os"

	"github.com/golci/golci/bench"
)

func main() { os.Exit(bench.Main(os.Args[1:])) }
