package e2e

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golci/golci/internal/race"
	"golang.org/x/sys/unix"
)

// procLines returns the lines of one of a process's files, or none if it has gone.
func procLines(pid int, name string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return slices.Collect(strings.Lines(string(text)))
}

// status returns the first word of a field of a process's status, or "".
func status(pid int, field string) string {
	for _, line := range procLines(pid, "status") {
		if rest, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.Fields(rest)[0]
		}
	}
	return ""
}

func running(pid int) bool {
	state := status(pid, "State")
	return state != "" && state != "Z"
}

// pause returns when all the threads of a process have stopped.
func pause(pid int) {
	signalAll(unix.SIGSTOP, pid)
	eventually("the process stops", func() bool {
		return !slices.ContainsFunc(get(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))), func(thread os.DirEntry) bool {
			return status(get(strconv.Atoi(thread.Name())), "State") != "T"
		})
	})
}

// peakMemory returns the most that this process has had resident, in MiB,
// shared segments and the executable included.
func peakMemory() float64 { return get(strconv.ParseFloat(status(os.Getpid(), "VmHWM"), 64)) / kib }

// checkMemory compares a peakMemory with its limit, unless the race detector's
// own memory is part of it.
func checkMemory(t *testing.T, peak, limit float64) {
	t.Helper()
	t.Logf("%.1f MiB resident at most", peak)
	if peak > limit && !race.Enabled {
		t.Errorf("that is over the limit of %.0f MiB", limit)
	}
}

func cpuTime() time.Duration {
	var now unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// descriptors returns what a process has open.
func descriptors(pid int) (targets []string) {
	for _, path := range get(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
		if target, err := os.Readlink(path); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// sharedMappings returns the lines that describe a process's shared memory.
func sharedMappings(pid int) []string {
	return slices.DeleteFunc(procLines(pid, "maps"), func(line string) bool {
		return !strings.HasSuffix(strings.Fields(line)[1], "s")
	})
}

// listeners returns the addresses on which those processes, and no others, listen.
func listeners(pids ...int) (found []net.Addr) {
	const tcpListening, unixListening = "0A", "00010000"
	for _, pid := range pids {
		open := descriptors(pid)
		owns := func(inode string) bool { return slices.Contains(open, "socket:["+inode+"]") }
		for _, line := range append(procLines(pid, "net/tcp"), procLines(pid, "net/tcp6")...) {
			if f := strings.Fields(line); f[3] == tcpListening && owns(f[9]) {
				found = append(found, parseTCPAddr(f[1]))
			}
		}
		for _, line := range procLines(pid, "net/unix") {
			if f := strings.Fields(line); len(f) > 7 && f[3] == unixListening && owns(f[6]) {
				found = append(found, &net.UnixAddr{Net: "unix", Name: f[7]})
			}
		}
	}
	return found
}

// parseTCPAddr reads the kernel's form: 32-bit words in the machine's order, and a port.
func parseTCPAddr(text string) *net.TCPAddr {
	host, port, _ := strings.Cut(text, ":")
	var ip []byte
	for word := range slices.Chunk(get(hex.DecodeString(host)), 4) {
		ip = binary.NativeEndian.AppendUint32(ip, binary.BigEndian.Uint32(word))
	}
	addr, _ := netip.AddrFromSlice(ip)
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, uint16(get(strconv.ParseUint(port, 16, 16)))))
}

// allowsSingleCopy reports whether a process here may read its siblings' memory.
func allowsSingleCopy() bool {
	if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); err == nil && scope[0] != '0' {
		return false
	}
	// Nothing is at this address, so a call that is allowed fails with EFAULT.
	_, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Base: 1, Len: 1}}, 0)
	return errors.Is(err, unix.EFAULT)
}
