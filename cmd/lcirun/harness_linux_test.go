package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience is how long anything may take before it counts as a hang. Ranks
// that must be stopped sleep for longer.
const patience = 40 * time.Second

// asLcirun, as its first argument, makes the test binary act as lcirun.
const asLcirun = "as-lcirun"

var self string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asLcirun {
		os.Args = os.Args[1:]
		main()
		return
	}
	var err error
	if self, err = os.Executable(); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// prelude gives scripts pmi, which makes a request and sets $reply, and
// barrier. $DIR is a directory of the test's own.
const prelude = `pmi() { echo "$*" >&$PMI_FD; read -r reply <&$PMI_FD; }; barrier() { pmi cmd=barrier_in; }
`

// launch is one run of lcirun. Its Cmd may be changed until it starts.
type launch struct {
	*exec.Cmd
	t              *testing.T
	dir            string
	stdout, stderr bytes.Buffer
	live           *bufio.Reader // standard output, after start
	pipe           *os.File      // under live
}

func lcirun(t *testing.T, args ...string) *launch {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	l := &launch{t: t, dir: t.TempDir(), Cmd: exec.CommandContext(ctx, self, append([]string{asLcirun}, args...)...)}
	l.Env = append(os.Environ(), "DIR="+l.dir, "GOMAXPROCS=", "GORACE=atexit_sleep_ms=0")
	l.Stdout, l.Stderr = &l.stdout, &l.stderr
	return l
}

// script runs a shell script as each rank.
func script(t *testing.T, options, text string) *launch {
	return lcirun(t, append(strings.Fields(options), "sh", "-c", prelude+text)...)
}

// through has a shell script start lcirun, which is its "$@".
func (l *launch) through(shell string) *launch {
	l.Path, l.Args = "/bin/sh", append([]string{"sh", "-c", shell, "sh"}, l.Args...)
	return l
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs lcirun in the background, with its output left to readLines.
func (l *launch) start() *launch {
	l.t.Helper()
	r, w, err := os.Pipe()
	check(l.t, err)
	defer w.Close()
	l.t.Cleanup(func() { r.Close() })
	check(l.t, r.SetReadDeadline(time.Now().Add(patience)))
	l.Stdout, l.pipe, l.live = w, r, bufio.NewReader(r)
	check(l.t, l.Start())
	return l
}

// readLines returns the next n lines, sorted.
func (l *launch) readLines(n int) []string {
	l.t.Helper()
	lines := make([]string, n)
	for i := range lines {
		line, err := l.live.ReadString('\n')
		check(l.t, err)
		lines[i] = strings.TrimSuffix(line, "\n")
	}
	slices.Sort(lines)
	return lines
}

// exits runs lcirun to its end, and checks its exit code and phrases of its standard error.
func (l *launch) exits(code int, phrases ...string) *launch {
	l.t.Helper()
	if l.Process == nil {
		check(l.t, l.Start())
	}
	if err := l.Wait(); !errors.As(err, new(*exec.ExitError)) {
		check(l.t, err)
	}
	if got := l.ProcessState.ExitCode(); got != code {
		l.t.Fatalf("exit code %d, want %d; stderr:\n%s", got, code, &l.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(l.stderr.String(), phrase) {
			l.t.Errorf("stderr lacks %q:\n%s", phrase, &l.stderr)
		}
	}
	return l
}

// printed checks the unread lines of standard output, in any order.
func (l *launch) printed(want ...string) {
	l.t.Helper()
	if l.live != nil {
		_, err := io.Copy(&l.stdout, l.live)
		check(l.t, err)
	}
	got := strings.Split(strings.TrimSuffix(l.stdout.String(), "\n"), "\n")
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		l.t.Errorf("printed %q, want %q", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// state returns a process's state letter, which is Z for one that is gone.
func state(t *testing.T, pid string) byte {
	t.Helper()
	_, err := strconv.Atoi(pid)
	check(t, err)
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return 'Z'
	}
	return stat[bytes.LastIndexByte(stat, ')')+2]
}

func reach(t *testing.T, want byte, pids ...string) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, "process "+pid+" is in state "+string(want), func() bool { return state(t, pid) == want })
	}
}

// gone checks that the processes ended before lcirun did.
func gone(t *testing.T, pids []string) {
	t.Helper()
	for _, pid := range pids {
		if state(t, pid) != 'Z' {
			t.Errorf("process %s outlived lcirun", pid)
		}
	}
}
