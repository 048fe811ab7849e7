package compare

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"reflect"
	"testing"
)

func savedSample(t testing.TB) (*Record, []byte) {
	row := Row{Target: table[0], Ours: Series{Name: "golci", Ns: []float64{90}}, Engines: []Series{{Name: "ob1", Ns: []float64{100}}}}
	row.judge()
	record := &Record{Peer: "Open MPI 5", Pairs: 1, Rows: []Row{row}}
	text, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	return record, text
}

func TestRecordReadsBack(t *testing.T) {
	want, _ := savedSample(t)
	path := filepath.Join(t.TempDir(), "saved.json")
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadRecordsAreRefused(t *testing.T) {
	_, text := savedSample(t)
	bad := [][]byte{[]byte("{}"), bytes.Replace(text, []byte("[100]"), []byte("[0]"), 1)}
	for cut := range text {
		bad = append(bad, text[:cut])
	}
	for _, text := range bad {
		if _, err := decode(text); err == nil {
			t.Errorf("accepted %s", text)
		}
	}
}

func FuzzRecord(f *testing.F) {
	_, text := savedSample(f)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		record, err := decode(text)
		if err != nil {
			return
		}
		for _, row := range record.Rows {
			if row.Verdict != Failed && !(row.Ratio > 0) {
				t.Errorf("judged without a ratio: %s", row.Text())
			}
		}
	})
}
