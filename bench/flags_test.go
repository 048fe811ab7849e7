package bench

import (
	"slices"
	"testing"
)

func TestParseSizes(t *testing.T) {
	for text, want := range map[string][]int{
		"8": {8}, "4 KiB, 1.5m": {4096, 3 << 19}, "0:8": {0, 1, 2, 4, 8}, "3:13,1k:1k": {3, 6, 12, 13, 1024},
		"": nil, "8,": nil, "-1": nil, "8:4": nil, "1:2:4": nil, "2GiB": nil, "big": nil,
	} {
		if got, err := parseSizes(text); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzParseSizes(f *testing.F) {
	f.Add("0:64MiB, 1.5k")
	f.Fuzz(func(t *testing.T, text string) {
		sizes, err := parseSizes(text)
		if err == nil && (len(sizes) == 0 || slices.Min(sizes) < 0 || slices.Max(sizes) > maxSize) {
			t.Errorf("%q gives %v", text, sizes)
		}
	})
}
