// Package child runs a benchmark job as a child process, and reads its results.
package child

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/golci/golci/bench/internal/report"
)

// grace is how long a launcher has to stop its ranks before it is killed.
const grace = 5 * time.Second

// Command is exec.CommandContext for a launcher, which is asked to stop its job
// when ctx ends or this process dies.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = grace
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd
}

// Results runs cmd, and calls each, from another goroutine, with every result as
// it is printed. Other lines are skipped: UCX writes warnings among them.
func Results(cmd *exec.Cmd, each func(report.Result)) error {
	printed, stdout := io.Pipe()
	cmd.Stdout = stdout
	var reader sync.WaitGroup
	reader.Go(func() {
		defer printed.Close()
		for lines := bufio.NewScanner(printed); lines.Scan(); {
			var r report.Result
			if json.Unmarshal(lines.Bytes(), &r) == nil && r.Workload != "" && r.NsPerOp > 0 {
				each(r)
			}
		}
	})
	defer reader.Wait()
	defer stdout.Close()
	return cmd.Run()
}

// Launch returns a command that runs the lcibench at that path on several ranks,
// under that lcibench's own launcher.
func Launch(ctx context.Context, lcibench string, ranks int, bind bool, args ...string) *exec.Cmd {
	launch := []string{"launch", fmt.Sprint("--ranks=", ranks), fmt.Sprint("--bind=", bind), "--"}
	return Command(ctx, lcibench, append(launch, args...)...)
}
