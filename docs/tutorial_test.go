package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestTutorialRuns runs each program as the console block after it does, and
// each test with go test.
func TestTutorialRuns(t *testing.T) {
	t.Parallel()
	lcirun := filepath.Join(t.TempDir(), "lcirun")
	output(t, "go", "build", "-o", lcirun, "../cmd/lcirun")

	all, programs := blocks(read(t, "tutorial.md")), 0
	for i, b := range all {
		if !strings.HasPrefix(b.text, "package main\n") {
			continue
		}
		programs++
		t.Run(fmt.Sprint("line", b.line), func(t *testing.T) {
			t.Parallel()
			if strings.Contains(b.text, "func Test") {
				output(t, "go", "test", "-vet=off", save(t, "main_test.go", b.text))
			} else if i+1 < len(all) && all[i+1].language == "console" {
				replay(t, lcirun, save(t, "main.go", b.text), all[i+1].text)
			} else {
				t.Error("no console block follows the program")
			}
		})
	}
	if programs == 0 {
		t.Error("found no programs")
	}
}

func save(t *testing.T, name, text string) (path string) {
	path = filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// replay runs a transcript's command, "$ lcirun OPTIONS .", on a program, and
// expects the lines that follow it, in any order.
func replay(t *testing.T, lcirun, program, transcript string) {
	lines := slices.Collect(strings.Lines(transcript))
	command, want := strings.Fields(lines[0]), slices.Sorted(slices.Values(lines[1:]))
	options := command[2 : len(command)-1]

	var stderr strings.Builder
	job := exec.Command(lcirun, slices.Concat(options, []string{"--timeout", "40s", program})...)
	job.Stderr = &stderr
	out, err := job.Output()
	losesRank := slices.Contains(options, "--keep-going")
	if (err != nil) != losesRank || !slices.Equal(slices.Sorted(strings.Lines(string(out))), want) {
		t.Errorf("want\n%sgot %v and\n%s%s", transcript, err, out, &stderr)
	}
}
