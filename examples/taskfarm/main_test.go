package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/golci/golci/examples/internal/exampletest"
	"github.com/golci/golci/lci"
)

// asRank, as its only argument, makes the test binary act as the example.
const asRank = "as-rank"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == asRank {
		main()
		return
	}
	m.Run()
}

func TestWorkerCloses(t *testing.T) {
	exampletest.Run(t, func(rt *lci.Runtime) error { return run(rt, rt.Close) }, 3, 5)
}

func TestWorkerIsKilled(t *testing.T) {
	lcirun := filepath.Join(t.TempDir(), "lcirun")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", lcirun, "../../cmd/lcirun").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			job := exec.Command(lcirun, "-n", "4", "--keep-going", "--timeout", "40s", os.Args[0], asRank)
			job.Env = append(os.Environ(), "LCI_TRANSPORT="+transport, "GORACE=atexit_sleep_ms=0")
			out, err := job.CombinedOutput()
			lines := strings.Split(strings.TrimSpace(string(out)), "\n")
			printed := slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "rank 1 was killed") })
			if job.ProcessState.ExitCode() != 128+int(syscall.SIGKILL) ||
				!slices.Equal(printed, []string{"lost workers [1], and got each of 100 results once"}) {
				t.Errorf("want one rank killed and all the results; got %v\n%s", err, out)
			}
		})
	}
}
