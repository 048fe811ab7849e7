package compare

import (
	"fmt"
	"slices"

	"github.com/golci/golci/bench/internal/report"
)

// Series is one program's times for one target.
type Series struct {
	Name    string    `json:"name"`
	Ns      []float64 `json:"ns_per_op"`         // one for each pair that it ran in
	Dropped bool      `json:"dropped,omitempty"` // it was hopeless in the first pair
	Failure string    `json:"failure,omitempty"` // why it ran no more
}

func (s *Series) running() bool { return !s.Dropped && s.Failure == "" }

// Median returns the middle time of a series that is not empty.
func (s *Series) Median() float64 { return median(s.Ns) }

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Verdict says how a ratio stands against its target.
type Verdict string

// The verdicts.
const (
	ReachedAim  Verdict = "aim"
	ReachedMust Verdict = "ok"
	Missed      Verdict = "MISSED"
	Failed      Verdict = "FAILED" // ours failed, or every engine did
)

// Row is the outcome for one target.
type Row struct {
	Target
	Ours    Series   `json:"ours"`
	Engines []Series `json:"engines"`
	Ratio   float64  `json:"ratio,omitempty"`
	Verdict Verdict  `json:"verdict"`
}

// Peer returns the better engine, or nil if none has a time. One that failed in a
// later pair still counts, so that its failure does not flatter us.
func (r *Row) Peer() *Series {
	var best *Series
	for i := range r.Engines {
		if e := &r.Engines[i]; len(e.Ns) > 0 && (best == nil || e.Median() < best.Median()) {
			best = e
		}
	}
	return best
}

func (r *Row) dropHopeless() {
	best := r.Peer()
	for i := range r.Engines {
		e := &r.Engines[i]
		e.Dropped = len(e.Ns) > 0 && e.Median() > hopeless*best.Median()
	}
}

// ratios returns our time over the better engine's, for each pair that has both.
func (r *Row) ratios() []float64 {
	var ratios []float64
	for pair, peer := 0, r.Peer(); peer != nil && pair < min(len(peer.Ns), len(r.Ours.Ns)); pair++ {
		ratios = append(ratios, r.Ours.Ns[pair]/peer.Ns[pair])
	}
	return ratios
}

func (r *Row) judge() {
	ratios := r.ratios()
	if r.Ours.Failure != "" || len(ratios) == 0 {
		r.Verdict = Failed
		return
	}
	switch r.Ratio = median(ratios); {
	case r.Ratio <= r.Aim:
		r.Verdict = ReachedAim
	case r.Ratio <= r.Must:
		r.Verdict = ReachedMust
	default:
		r.Verdict = Missed
	}
}

const rowLayout = "%-32s %9s %9s %-6s %5s %6s %11s %5s %5s  %s\n"

// Heading is the line above the rows.
var Heading = fmt.Sprintf(rowLayout, "target", "golci", "Open MPI", "engine", "pairs", "ratio", "range", "must", "aim", "verdict")

// Text returns the row's line, and one more for each program that failed.
func (r *Row) Text() string {
	ours, theirs, engine, ratio, spread, aim := "-", "-", "-", "-", "-", "-"
	ratios := r.ratios()
	if len(r.Ours.Ns) > 0 {
		ours = report.Time(r.Ours.Median())
	}
	if peer := r.Peer(); peer != nil {
		theirs, engine = report.Time(peer.Median()), peer.Name
	}
	if r.Verdict != Failed {
		ratio, spread = FormatRatio(r.Ratio), FormatRatio(slices.Min(ratios))+"-"+FormatRatio(slices.Max(ratios))
	}
	if r.Aim != 0 {
		aim = fmt.Sprintf("%.2f", r.Aim)
	}
	text := fmt.Sprintf(rowLayout, r.Target, ours, theirs, engine, fmt.Sprint(len(ratios)), ratio, spread, fmt.Sprintf("%.2f", r.Must), aim, r.Verdict)
	for _, s := range append([]Series{r.Ours}, r.Engines...) {
		if s.Failure != "" {
			text += fmt.Sprintf("  %s failed: %s\n", s.Name, s.Failure)
		}
	}
	return text
}

// FormatRatio writes a ratio with two decimals, or three if it is small.
func FormatRatio(ratio float64) string {
	if ratio < 0.0995 {
		return fmt.Sprintf("%.3f", ratio)
	}
	return fmt.Sprintf("%.2f", ratio)
}
