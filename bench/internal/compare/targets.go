package compare

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/golci/golci/bench/internal/report"
	"github.com/golci/golci/internal/settings"
)

// Target is something to measure, and the ratios of our time to the peer's that
// it is held to.
type Target struct {
	Transport string  `json:"transport"`
	Workload  string  `json:"workload"`
	Size      int     `json:"size"`
	Ranks     int     `json:"ranks"`
	Workers   int     `json:"workers"`
	Must      float64 `json:"must_reach"`
	Aim       float64 `json:"aim_for,omitempty"` // a sweep has none
}

const (
	shm, tcp = settings.SHM, settings.TCP
	kib, mib = 1 << 10, 1 << 20

	// SweepLimit is the ratio that no size of a sweep may exceed.
	SweepLimit = 1.2
	// sweepWindow narrows a stream's window above 4 MiB, for both programs. It is
	// still larger than any cache, and a round no longer takes seconds.
	sweepWindow = 256 * mib
	// sweepLaunch sizes share a launch: enough to hide its cost, and few enough
	// that the two programs meet the machine in the same state.
	sweepLaunch = 7
)

var table = []Target{
	{shm, "latency", 8, 2, 1, 1.0, 0.8},
	{shm, "latency", 4 * kib, 2, 1, 1.0, 0.7},
	{shm, "latency", 64 * kib, 2, 1, 1.1, 0.8},
	{shm, "stream", 8, 2, 1, 1.0, 0.5},
	{shm, "stream", mib, 2, 1, 0.8, 0.5},
	{shm, "match", 8, 2, 1, 1.0, 0.6},
	{shm, "concurrent", 8, 2, 64, 0.15, 0.05},
	{shm, "put", 8, 2, 1, 1.0, 0.5},
	{shm, "get", 8, 2, 1, 1.0, 0.5},
	{shm, "barrier", 0, 2, 1, 1.0, 0.7},
	{shm, "allgather", 8, 2, 1, 1.0, 0.7},
	{shm, "allgather", mib, 2, 1, 1.0, 0.7},
	{shm, "allreduce", 8, 2, 1, 0.9, 0.5},
	{shm, "allreduce", mib, 2, 1, 0.7, 0.4},
	{shm, "alltoall", 64 * kib, 2, 1, 1.0, 0.7},
	{shm, "broadcast", mib, 2, 1, 0.9, 0.5},
	{shm, "allgather", 8, 8, 1, 1.0, 0.5},
	{shm, "allreduce", mib, 8, 1, 1.0, 0.6},
	{tcp, "latency", 8, 2, 1, 1.0, 0.8},
	{tcp, "stream", 8, 2, 1, 0.1, 0.04},
	{tcp, "stream", mib, 2, 1, 1.0, 0.8},
	{tcp, "concurrent", 8, 2, 64, 0.5, 0.1},
	{tcp, "allreduce", mib, 2, 1, 1.0, 0.7},
}

// String names a target as it is printed and filtered: "shm latency 8 B".
func (t Target) String() string {
	name := t.Transport + " " + t.Workload
	if t.Workload != "barrier" {
		name += " " + report.Bytes(t.Size)
	}
	if t.Ranks != 2 {
		name += fmt.Sprintf(", %d ranks", t.Ranks)
	}
	if t.Workers != 1 {
		name += fmt.Sprintf(", %d workers", t.Workers)
	}
	return name
}

// Group is targets that differ only in size, and are measured in one launch.
type Group []Target

// Table returns the reference targets that pass the filter.
func Table(only Filter) []Group { return slices.Collect(slices.Chunk(only.apply(table), 1)) }

// Sweep returns the targets that pass the filter, of latency and stream at those
// sizes on both transports.
func Sweep(sizes []int, only Filter) []Group {
	var groups []Group
	for _, transport := range []string{shm, tcp} {
		for _, workload := range []string{"latency", "stream"} {
			var curve Group
			for _, size := range sizes {
				curve = append(curve, Target{transport, workload, size, 2, 1, SweepLimit, 0})
			}
			groups = slices.AppendSeq(groups, slices.Chunk(only.apply(curve), sweepLaunch))
		}
	}
	return groups
}

// Filter passes the targets whose names match any of its patterns, and all if it
// has none.
type Filter []*regexp.Regexp

// NewFilter compiles regular expressions, in which case and spaces do not count.
func NewFilter(patterns []string) (Filter, error) {
	var f Filter
	for _, pattern := range patterns {
		re, err := regexp.Compile("(?i)" + squeeze(pattern))
		if err != nil {
			return nil, err
		}
		f = append(f, re)
	}
	return f, nil
}

func (f Filter) apply(targets Group) Group {
	return slices.DeleteFunc(slices.Clone(targets), func(t Target) bool {
		name := squeeze(t.String())
		return len(f) > 0 && !slices.ContainsFunc(f, func(re *regexp.Regexp) bool { return re.MatchString(name) })
	})
}

func squeeze(text string) string { return strings.ReplaceAll(text, " ", "") }
