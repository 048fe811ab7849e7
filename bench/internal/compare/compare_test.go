package compare

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golci/golci/bench/internal/child"
)

// Steps of a fake program, besides a time to print.
const (
	crash = "echo '-------- no such engine' >&2; exit 3"
	hang  = "exec sleep 60"
	quit  = "exit 0"
)

// fake returns a program that takes a step for each size that it is asked for,
// and logs its launches.
func fake(name string, log *[]string, steps ...string) Program {
	return Program{Name: name, Command: func(ctx context.Context, l Launch) *exec.Cmd {
		*log = append(*log, name+" "+l.sizeList())
		script := "echo 'UCX WARN noise'"
		for _, size := range l.Sizes {
			step := steps[0]
			steps = steps[1:]
			if step == crash || step == hang || step == quit {
				script += "\n" + step
				break
			}
			script += fmt.Sprintf("\necho '{\"workload\":%q,\"size\":%d,\"ranks\":2,\"ns_per_op\":%s}'", l.Workload, size, step)
		}
		return child.Command(ctx, "sh", "-c", script)
	}}
}

func measure(t *testing.T, c Comparison, sizes ...int) []Row {
	t.Helper()
	var g Group
	for _, size := range sizes {
		g = append(g, Target{shm, "latency", size, 2, 1, 1.0, 0.5})
	}
	if c.Timeout == 0 {
		c.Timeout = time.Minute
	}
	rows, err := c.Measure(t.Context(), g, func() {})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestRatioIsTakenPairByPairAgainstTheBetterEngine(t *testing.T) {
	var log []string
	row := measure(t, Comparison{Pairs: 3, Ours: fake("ours", &log, "90", "160", "600"),
		Engines: []Program{fake("a", &log, "95", "500", "500"), fake("b", &log, "100", "400", "300")}}, 8)[0]
	if row.Peer().Name != "b" || row.Ratio != 0.9 || row.Verdict != ReachedMust { // the medians' ratio is 0.53
		t.Errorf("got %+v", row)
	}
	if want := slices.Repeat([]string{"ours 8", "a 8", "b 8"}, 3); !slices.Equal(log, want) {
		t.Errorf("launches: %q", log)
	}
	if got, want := strings.Join(strings.Fields(row.Text()), " "), "shm latency 8 B 160 ns 300 ns b 3 0.90 0.40-2.00 1.00 0.50 ok"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAHopelessEngineIsDroppedSizeBySize(t *testing.T) {
	for keep, want := range map[bool]string{false: "b 2", true: "b 1,2"} {
		var log []string
		rows := measure(t, Comparison{Pairs: 2, KeepEngines: keep, Ours: fake("ours", &log, "50", "101", "50", "101"),
			Engines: []Program{fake("a", &log, "100", "100", "100", "100"), fake("b", &log, "501", "500", "501", "500")}}, 1, 2)
		if log[5] != want || rows[0].Verdict != ReachedAim || rows[1].Verdict != Missed {
			t.Errorf("keep %v: launches %q, rows %+v", keep, log, rows)
		}
	}
}

func TestFailuresAreReportedAndLaterSizesStillRun(t *testing.T) {
	var log []string
	rows := measure(t, Comparison{Pairs: 1, Ours: fake("ours", &log, "10", "10", "10", crash),
		Engines: []Program{fake("a", &log, crash, quit, "20"), fake("b", &log, "40", crash, "40")}}, 1, 2, 3, 4)
	for i, want := range []struct {
		verdict Verdict
		text    string
	}{{ReachedAim, "a failed: exit status 3: no such engine\n"}, {Failed, "a failed: ended without a result\n"}, {ReachedAim, "0.50"}, {Failed, "ours failed"}} {
		if rows[i].Verdict != want.verdict || !strings.Contains(rows[i].Text(), want.text) {
			t.Errorf("want %v, got\n%s", want, rows[i].Text())
		}
	}
}

func TestAnEngineThatFailsLateIsStillTheOneToBeat(t *testing.T) {
	var log []string
	row := measure(t, Comparison{Pairs: 3, Ours: fake("ours", &log, "110", "110", "110"),
		Engines: []Program{fake("a", &log, "100", crash), fake("b", &log, "140", "140", "140")}}, 8)[0]
	if row.Peer().Name != "a" || row.Verdict != Missed {
		t.Errorf("got %+v", row)
	}
}

func TestAHangIsStopped(t *testing.T) {
	var log []string
	c := Comparison{Timeout: 50 * time.Millisecond}
	_, err := c.launch(t.Context(), fake("a", &log, hang), Launch{Sizes: []int{8}})
	if want := "stopped after 50ms without a result"; fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptionGivesNoRows(t *testing.T) {
	var log []string
	ctx, cancel := context.WithCancel(t.Context())
	c := Comparison{Pairs: 2, Timeout: time.Minute, Ours: fake("ours", &log, "1", "1")}
	if rows, err := c.Measure(ctx, table[:1], cancel); rows != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestFilters(t *testing.T) {
	for pattern, want := range map[string]int{"": 23, "shm latency": 3, "TCP.*1mib": 2, "latency 4 KiB|barrier": 2, "8 ranks": 2, "nothing": 0} {
		only, err := NewFilter([]string{pattern})
		if got := len(Table(only)); got != want || err != nil {
			t.Errorf("%q passes %d rows, want %d (%v)", pattern, got, want, err)
		}
	}
	only, _ := NewFilter([]string{"tcp stream"})
	if got := Sweep([]int{0, 1, 2, 3, 4, 5, 6, 7}, only); len(got) != 2 || !reflect.DeepEqual(got[1], Group{{tcp, "stream", 7, 2, 1, 1.2, 0}}) {
		t.Errorf("got %v", got)
	}
}

func TestOursIsBoundOnlyWhenEachThreadHasACPU(t *testing.T) {
	for workers, want := range map[int]string{runtime.NumCPU(): "--bind=true", runtime.NumCPU() + 1: "--bind=false"} {
		cmd := Ours("lcibench").Command(t.Context(), Launch{Target: Target{Transport: tcp, Ranks: 1, Workers: workers}})
		if !slices.Contains(cmd.Args, want) || cmd.Env[len(cmd.Env)-1] != "LCI_TRANSPORT=tcp" {
			t.Errorf("%d workers: %q", workers, cmd.Args)
		}
	}
}

func TestIsolatedChildrenHaveANetworkOfTheirOwn(t *testing.T) {
	var refusal error
	var inside []byte
	err := Isolated(func(why error) (err error) {
		if refusal = why; why != nil {
			return nil
		}
		if lo, err := net.InterfaceByName("lo"); err != nil || lo.Flags&net.FlagUp == 0 {
			return errors.Join(errors.New("loopback is not up"), err)
		}
		inside, err = exec.Command("readlink", "/proc/self/ns/net").Output()
		return err
	})
	if refusal != nil {
		t.Skip("network namespaces are not allowed here: ", refusal)
	}
	outside, _ := exec.Command("readlink", "/proc/self/ns/net").Output()
	if err != nil || string(inside) == string(outside) {
		t.Errorf("in %s, from %s: %v", inside, outside, err)
	}
}
