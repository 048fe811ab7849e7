package bootstrap

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golci/golci/internal/job"
	"golang.org/x/sys/unix"
)

// longWait bounds every wait for something that should happen.
const longWait = 30 * time.Second

// child is a rank, or a launcher of ranks, seen from the test.
type child struct {
	t     *testing.T
	name  string
	cmd   *exec.Cmd
	stdin io.Writer
	lines chan string // its output and errors
	held  []string    // lines that no expectation has taken
}

// launched is the Config of a rank that its launcher tells everything.
var launched = Config{Rank: -1}

func self() *exec.Cmd { return exec.Command(os.Args[0]) }

func spawn(t *testing.T, cmd *exec.Cmd, cfg Config, env ...string) *child {
	t.Helper()
	config, err := json.Marshal(cfg)
	must(err)
	cmd.Env = append(env, configVar+"="+string(config), "PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"),
		"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	c := &child{t: t, name: fmt.Sprint("rank ", cfg.Rank), cmd: cmd, lines: make(chan string, 1024)}
	c.stdin, err = cmd.StdinPipe()
	must(err)
	output, err := cmd.StdoutPipe()
	must(err)
	cmd.Stderr = cmd.Stdout
	must(cmd.Start())
	go func() {
		defer close(c.lines)
		lines := bufio.NewScanner(output)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			c.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return c
}

func (c *child) tell(commands ...string) {
	_, _ = io.WriteString(c.stdin, strings.Join(commands, "\n")+"\n") // a failure shows in what is expected next
}

// next takes the earliest line with that prefix, and returns the rest of it.
func (c *child) next(prefix string) string {
	c.t.Helper()
	timeout := time.After(longWait)
	for {
		if i := slices.IndexFunc(c.held, func(line string) bool { return strings.HasPrefix(line, prefix) }); i >= 0 {
			line := c.held[i]
			c.held = slices.Delete(c.held, i, i+1)
			return line[len(prefix):]
		}
		select {
		case line, open := <-c.lines:
			if !open {
				c.t.Fatalf("%s ended without saying %q; it said %q", c.name, prefix, c.held)
			}
			c.held = append(c.held, line)
		case <-timeout:
			c.t.Fatalf("%s did not say %q; it said %q", c.name, prefix, c.held)
		}
	}
}

func (c *child) expect(prefix string, parts ...string) {
	c.t.Helper()
	rest := c.next(prefix)
	for _, part := range parts {
		if !strings.Contains(rest, part) {
			c.t.Errorf("%s said %s%s, without %q", c.name, prefix, rest, part)
		}
	}
}

func (c *child) hears(rank int, cause string) {
	c.t.Helper()
	c.expect(fmt.Sprintf("left %d ", rank), cause)
}

func (c *child) info() job.Info {
	c.t.Helper()
	var info job.Info
	must(json.Unmarshal([]byte(c.next("started ")), &info))
	return info
}

// wait returns the exit code, and leaves all remaining output in held.
func (c *child) wait() int {
	defer time.AfterFunc(longWait, func() { _ = c.cmd.Process.Kill() }).Stop()
	for line := range c.lines {
		c.held = append(c.held, line)
	}
	_ = c.cmd.Wait()
	return c.cmd.ProcessState.ExitCode()
}

func (c *child) kill()   { must(c.cmd.Process.Kill()) }
func (c *child) resume() { must(c.cmd.Process.Signal(unix.SIGCONT)) }

func (c *child) pause() {
	must(c.cmd.Process.Signal(unix.SIGSTOP))
	must(unix.Waitid(unix.P_PID, c.cmd.Process.Pid, nil, unix.WSTOPPED, nil))
}

var roots atomic.Int32

// freeRoot returns a loopback address that no other test, in any process, has.
func freeRoot() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d:%d", 1+pid>>16&63, pid>>8&255, pid&255, 20000+roots.Add(1))
}

// dialRoot connects to a rank 0 of ours, once it listens.
func dialRoot(t *testing.T, root string) net.Conn {
	t.Helper()
	for deadline := time.Now().Add(longWait); ; time.Sleep(time.Millisecond) {
		conn, err := net.Dial("tcp", root)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// byHand starts the ranks of a job on this host, the last first.
func byHand(t *testing.T, size int) []*child {
	ranks, root := make([]*child, size), freeRoot()
	for rank := size - 1; rank >= 0; rank-- {
		ranks[rank] = spawn(t, self(), Config{Rank: rank, Size: size, Root: root})
	}
	return ranks
}

// joinAll returns ranks once all have joined their next session.
func joinAll(t *testing.T, ranks []*child) []*child {
	t.Helper()
	for _, c := range ranks {
		c.tell("join")
	}
	for _, c := range ranks {
		c.expect("joined")
	}
	return ranks
}

// without returns the children other than those ranks.
func without(all []*child, ranks ...int) []*child {
	var rest []*child
	for rank, c := range all {
		if !slices.Contains(ranks, rank) {
			rest = append(rest, c)
		}
	}
	return rest
}
