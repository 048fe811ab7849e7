package cpus

import (
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestQuota(t *testing.T) {
	type files = map[string]string
	none := math.Inf(1)
	for name, c := range map[string]struct {
		groups string
		files  files
		want   float64
	}{
		"v2":                 {"0::/a/b\n", files{"a/b/cpu.max": "150000 100000\n"}, 1.5},
		"v2 unlimited":       {"0::/a\n", files{"a/cpu.max": "max 100000\n"}, none},
		"v2 tighter parent":  {"0::/a/b\n", files{"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "400000 100000\n"}, 0.5},
		"v2 sibling":         {"0::/a\n", files{"b/cpu.max": "50000 100000\n"}, none},
		"v2 own namespace":   {"0::/\n", files{"cpu.max": "200000 100000\n"}, 2},
		"v2 outside its own": {"0::/../../x\n", files{"cpu.max": "200000 100000\n"}, 2},
		"v2 colon in name":   {"0::/a:b\n", files{"a:b/cpu.max": "300000 100000\n"}, 3},
		"v1": {"5:memory:/m\n4:cpu,cpuacct:/a\n0::/\n",
			files{"cpu/a/cpu.cfs_quota_us": "25000\n", "cpu/a/cpu.cfs_period_us": "100000\n"}, 0.25},
		"v1 unlimited":      {"4:cpu:/\n", files{"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, none},
		"v1 in a container": {"4:cpuacct,cpu:/docker/abc\n", files{"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "50000\n"}, 4},
		"v1 cpuset only":    {"3:cpuset:/\n", files{"cpu/cpu.cfs_quota_us": "1000\n", "cpu/cpu.cfs_period_us": "100000\n"}, none},
		"zero period":       {"0::/\n", files{"cpu.max": "100000 0\n"}, none},
		"garbage":           {"nonsense\n\n0::/", files{"cpu.max": "?"}, none},
		"nothing":           {"", nil, none},
	} {
		root := t.TempDir()
		for file, content := range c.files {
			file = filepath.Join(root, file)
			if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := quota(root, c.groups); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestMask(t *testing.T) {
	mask, count := Mask(), 0
	for _, b := range mask {
		count += bits.OnesCount8(b)
	}
	if count != runtime.NumCPU() || mask[len(mask)-1] == 0 {
		t.Errorf("the mask is %08b, for %d CPUs", mask, runtime.NumCPU())
	}
}
