package docs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestTutorialRuns runs each program as the console block after it does.
func TestTutorialRuns(t *testing.T) {
	t.Parallel()
	sources, transcripts := map[string]string{}, map[string]string{}
	all := blocks(read(t, "tutorial.md"))
	for i, b := range all {
		if !strings.Contains(b.text, "\nfunc main() {") {
			continue
		}
		if i+1 == len(all) || all[i+1].language != "console" {
			t.Fatalf("tutorial.md:%d: no console block follows the program", b.line)
		}
		name := fmt.Sprint("line", b.line)
		sources[name], transcripts[name] = b.text, all[i+1].text
	}
	if len(sources) == 0 {
		t.Fatal("found no programs")
	}

	bin := build(t, sources)
	for name, transcript := range transcripts {
		t.Run(name, func(t *testing.T) { replay(t, filepath.Join(bin, "lcirun"), filepath.Join(bin, name), transcript) })
	}
}

// build returns a directory with lcirun and the named programs in it. An overlay
// makes them packages of this module, so that one cached build serves for all.
func build(t *testing.T, sources map[string]string) (bin string) {
	overlay, packages := struct{ Replace map[string]string }{map[string]string{}}, []string{"../cmd/lcirun"}
	for name, source := range sources {
		overlay.Replace[filepath.Join(name, "main.go")] = save(t, "main.go", source)
		packages = append(packages, "./"+name)
	}
	encoded, err := json.Marshal(overlay)
	if err != nil {
		t.Fatal(err)
	}
	bin = t.TempDir()
	flags := []string{"build", "-buildvcs=false", "-ldflags=-s", "-overlay", save(t, "overlay.json", string(encoded)), "-o", bin}
	output(t, "go", append(flags, packages...)...)
	return bin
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
