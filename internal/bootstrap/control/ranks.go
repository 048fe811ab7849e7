package control

import (
	"fmt"
	"strconv"
	"strings"
)

// NameRanks lists the ranks below size that are picked, for an error message:
// "rank 3", or "ranks 1, 4-7". A long list is cut short.
func NameRanks(size int, picked func(rank int) bool) string {
	const maxRuns = 32
	var runs []string
	count, named := 0, 0
	for rank := 0; rank < size; rank++ {
		if !picked(rank) {
			continue
		}
		first, run := rank, strconv.Itoa(rank)
		for rank+1 < size && picked(rank+1) {
			rank++
		}
		if rank > first {
			run += "-" + strconv.Itoa(rank)
		}
		count += rank - first + 1
		if len(runs) < maxRuns {
			runs, named = append(runs, run), count
		}
	}
	switch list := strings.Join(runs, ", "); {
	case count == 0:
		return "no rank"
	case count == 1:
		return "rank " + list
	case count > named:
		return fmt.Sprintf("ranks %s and %d more", list, count-named)
	default:
		return "ranks " + list
	}
}
