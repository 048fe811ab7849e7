package chart

import (
	"image/color"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/golci/golci/bench/internal/compare"
	"github.com/golci/golci/bench/internal/report"
)

// quantity is what a workload's curves show. Its axis is logarithmic, like that
// of the sizes, so that equal ratios look alike.
type quantity struct {
	workload, name, title, label string
	leastSize                    int
	of                           func(size int, ns float64) float64
	format                       func(float64) string
}

var quantities = []quantity{
	{"latency", "latency", "Latency", "one-way time (lower is better)", 0,
		func(_ int, ns float64) float64 { return ns },
		func(ns float64) string { return time.Duration(ns).String() }},
	{"stream", "bandwidth", "Bandwidth", "bytes a second (higher is better)", 1,
		func(size int, ns float64) float64 { return float64(size) * 1e9 / ns },
		func(rate float64) string { return humanize.SI(rate, "B/s") }},
}

var transports = []struct{ name, title string }{{"shm", "through shared memory"}, {"tcp", "over TCP"}}

func curves(rows []compare.Row, peer string) ([]*Chart, error) {
	var charts []*Chart
	for _, q := range quantities {
		for _, transport := range transports {
			curve := slices.DeleteFunc(slices.Clone(rows), func(r compare.Row) bool {
				return r.Workload != q.workload || r.Transport != transport.name || r.Size < q.leastSize || r.Verdict == compare.Failed
			})
			if len(curve) == 0 {
				continue
			}
			slices.SortFunc(curve, func(a, b compare.Row) int { return a.Size - b.Size })
			p, err := q.draw(curve, q.title+" "+transport.title, peer)
			if err != nil {
				return nil, err
			}
			charts = append(charts, &Chart{Name: q.name + "-" + transport.name, plot: p, height: 5.25 * vg.Inch})
		}
	}
	return charts, nil
}

func (q quantity) draw(rows []compare.Row, title, peer string) (*plot.Plot, error) {
	p, _ := newPlot(title, "message size", q.label)
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs, p.Legend.Padding = true, true, 10, 5
	for _, program := range []struct {
		name   string
		series func(*compare.Row) *compare.Series
		color  color.Color
		shape  draw.GlyphDrawer
	}{
		{"golci", func(r *compare.Row) *compare.Series { return &r.Ours }, blue, draw.CircleGlyph{}},
		{peer + ", the better engine", (*compare.Row).Peer, orange, draw.SquareGlyph{}},
	} {
		var xys plotter.XYs
		for _, row := range rows {
			xys = append(xys, plotter.XY{X: position(row.Size), Y: q.of(row.Size, program.series(&row).Median())})
		}
		line, points, err := plotter.NewLinePoints(xys)
		if err != nil {
			return nil, err
		}
		line.Color, line.Width, points.Color, points.Shape = program.color, 1.5, program.color, program.shape
		p.Add(line, points)
		p.Legend.Add(program.name, line, points)
	}
	p.X.Min, p.X.Max, p.X.Tick.Marker = p.X.Min-1, p.X.Max+1, plot.TickerFunc(sizeTicks)
	p.Y.Min, p.Y.Max, p.Y.Scale, p.Y.Tick.Marker = p.Y.Min/2, p.Y.Max*2, plot.LogScale{}, plot.TickerFunc(q.ticks)
	return p, nil
}

// position is where a size stands on its axis: 0 is one step before 1.
func position(size int) float64 { return math.Log2(max(float64(size), 0.5)) }

// sizeTicks marks the powers of two, and names as many as fit.
func sizeTicks(from, to float64) []plot.Tick {
	const names = 16
	every := int(to-from)/names + 1
	var ticks []plot.Tick
	for power := max(int(math.Ceil(from)), -1); float64(power) < to; power++ {
		tick := plot.Tick{Value: float64(power)}
		if power%every == 0 {
			tick.Label = report.Bytes(int(math.Exp2(float64(power))))
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// ticks names the powers of ten, and on a short axis their doubles and halves too.
func (q quantity) ticks(from, to float64) []plot.Tick {
	var ticks []plot.Tick
	for power := int(math.Floor(math.Log10(from))); math.Pow10(power) <= to; power++ {
		for _, multiple := range []float64{1, 2, 5} {
			tick := plot.Tick{Value: multiple * math.Pow10(power)}
			if multiple == 1 || to/from < 1000 {
				tick.Label = q.format(tick.Value)
			}
			if from <= tick.Value && tick.Value <= to {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}
