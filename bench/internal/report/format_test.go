package report

import (
	"encoding/csv"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

var sample = Result{
	Line: Line{Workload: "am-latency", Size: 4096, Ranks: 2, Workers: 1, NsPerOp: 1280.04},
	Ops:  512, P50: 1200, P99: 2500, Overlap: new(75.0),
	Machine:  Machine{CPU: `Chip "X", fast`, CPUs: 2, Memory: 8 << 30, Kernel: "Linux 6.1", Version: "v1.0.0"},
	Settings: []string{"LCI_TRANSPORT=tcp", "LCI_LOG=off"},
}

func TestRows(t *testing.T) {
	for want, format := range map[string]Format{
		`{"workload":"am-latency","size":4096,"ranks":2,"workers":1,"ns_per_op":1280}`:                                                   TwinLine,
		"am-latency 4 KiB 1.28 µs 781226 3199.9 1.20 µs 2.50 µs 75%":                                                                     Table,
		"BenchmarkAm_latency/size=4096/ranks=2/workers=1 512 1280.0 ns/op 3199.90 MB/s 1200.0 p50-ns/op 2500.0 p99-ns/op 75.0 overlap-%": GoBenchmark,
	} {
		if got := strings.Join(strings.Fields(format(sample, false)), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestEveryFormatRecordsTheMachineAndTheSettings(t *testing.T) {
	for name, format := range Formats {
		text := format(sample, true)
		for _, want := range []string{"Chip", "Linux 6.1", "v1.0.0", "LCI_TRANSPORT=tcp"} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", name, want, text)
			}
		}
		if row := format(sample, false); strings.Count(row, "\n") != 1 || !strings.HasSuffix(text, row) {
			t.Errorf("%s: a later row is %q", name, row)
		}
	}
}

func TestCSVReadsBack(t *testing.T) {
	records, err := csv.NewReader(strings.NewReader(CSV(sample, true) + CSV(Result{Line: sample.Line}, false))).ReadAll()
	if err != nil || len(records) != 3 {
		t.Fatalf("%q, %v", records, err)
	}
	cells := map[string][2]string{}
	for i, head := range records[0] {
		cells[head] = [2]string{records[1][i], records[2][i]}
	}
	if cells["p99_ns"] != [2]string{"2500.0", ""} || cells["mb_per_s"][1] != "3199.9" || cells["machine"][0] != sample.Machine.String() {
		t.Errorf("got %q", cells)
	}
}

func TestJSONReadsBack(t *testing.T) {
	var got Result
	if err := json.Unmarshal([]byte(JSON(sample, true)), &got); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUnits(t *testing.T) {
	for ns, want := range map[float64]string{0.5: "0.50 ns", 9.996: "10.0 ns", 99.96: "100 ns", 391: "391 ns", 999.6: "1.00 µs", 1.6e6: "1.60 ms", 2e12: "2000 s"} {
		if got := Time(ns); got != want {
			t.Errorf("Time(%v) = %q, want %q", ns, got, want)
		}
	}
	for n, want := range map[int]string{0: "0 B", 512: "512 B", 1024: "1 KiB", 1536: "1.5 KiB", 64 << 20: "64 MiB",
		8193: "8193 B", 12800: "12.5 KiB"} {
		if got := Bytes(n); got != want {
			t.Errorf("Bytes(%d) = %q, want %q", n, got, want)
		}
	}
}
