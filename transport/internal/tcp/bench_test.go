package tcp

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/golci/golci/internal/link"
	"github.com/golci/golci/internal/wire"
)

// echoVariable makes the test binary a peer process. It holds rank 0's address.
const echoVariable = "GOLCI_TCP_TEST_ECHO"

var loopback = netip.MustParseAddr("127.0.0.1")

func config(rank int, wake func()) link.Config {
	return link.Config{
		Rank: rank, Size: 2, Secret: []byte("secret"), Name: "device",
		Wake: wake, Listen: loopback, Log: slog.New(slog.DiscardHandler),
	}
}

func TestMain(m *testing.M) {
	if address, _ := hex.DecodeString(os.Getenv(echoVariable)); len(address) > 0 {
		echo(address)
		return
	}
	m.Run()
}

// What the Space of a frame to the echo asks for.
const (
	noAnswer = iota
	answer
	answerAndSleep // and wait asleep for the next
)

// A player is a lean device, for timing.
type player struct {
	link.Carrier
	link   link.Link
	woken  chan struct{}
	sink   []byte
	owed   int // frames that want an answer
	sleepy bool
	down   error
}

func newPlayer(rank int) *player {
	p := &player{woken: make(chan struct{}, 1), sink: make([]byte, 1<<20)}
	var err error
	if p.Carrier, err = Open(config(rank, func() { signal(p.woken) })); err != nil {
		panic(err)
	}
	return p
}

func (p *player) Frame(_ int, h wire.Header, payload []byte) bool {
	if h.Kind.Bulk() {
		if &payload[0] != &p.sink[h.Arg] {
			copy(p.sink[h.Arg:], payload)
		}
		return true
	}
	copy(p.sink, payload)
	if h.Space != noAnswer {
		p.owed++
		p.sleepy = h.Space == answerAndSleep
	}
	return h.Space == noAnswer
}

func (p *player) Window(_ int, h wire.Header, n int) []byte { return p.sink[h.Arg:][:n] }
func (p *player) Down(_ int, cause error)                   { p.down = cause }

// until polls until done, and reports whether that came before the peer's end.
func (p *player) until(done func() bool) bool {
	for spins := 1; !done(); spins++ {
		switch {
		case p.down != nil:
			return false
		case p.Poll(p):
		case p.sleepy:
			if p.Arm() {
				<-p.woken
			}
			p.Disarm()
		case spins%256 == 0:
			runtime.Gosched()
		}
	}
	return true
}

func (p *player) send(ask uint64, payload []byte) {
	p.until(func() bool { return p.link.Send(wire.Header{Kind: wire.Eager, Space: ask}, payload) })
	if ask != noAnswer {
		p.Flush()
	}
}

func (p *player) receive() bool {
	defer func() { p.owed-- }()
	return p.until(func() bool { return p.owed > 0 })
}

// echo is rank 1. It speaks first, and then answers until rank 0 is gone.
func echo(address []byte) {
	p := newPlayer(1)
	defer p.Close()
	p.link = p.Link(link.Peer{Rank: 0, Address: address, IPs: []netip.Addr{loopback}})
	for ok := true; ok; ok = p.receive() {
		if p.sleepy {
			p.send(answerAndSleep, p.sink[:8])
		} else {
			p.send(answer, p.sink[:8])
		}
	}
}

// startEcho returns rank 0, connected to an echo in another process.
func startEcho(tb testing.TB) (*player, *os.Process) {
	p := newPlayer(0)
	p.link = p.Link(link.Peer{Rank: 1})
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), echoVariable+"="+hex.EncodeToString(p.Address()), "GOMAXPROCS=1")
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		p.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p.receive()
	return p, cmd.Process
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, ask := range []uint64{answer, answerAndSleep} {
		b.Run(fmt.Sprint("asleep=", ask == answerAndSleep), func(b *testing.B) {
			p, _ := startEcho(b)
			for b.Loop() {
				p.send(ask, p.sink[:8])
				p.receive()
			}
		})
	}
}

func BenchmarkStream(b *testing.B) {
	for _, size := range []int{8, 4 << 10, 16 << 10, 32 << 10, 64 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			p, _ := startEcho(b)
			payload := make([]byte, size)
			for i := range payload {
				payload[i] = byte(i)
			}
			b.SetBytes(int64(size))
			b.ResetTimer()
			for range b.N {
				if size <= eager {
					p.send(noAnswer, payload)
					continue
				}
				for sent := 0; sent < size; p.Poll(p) {
					sent += p.link.SendBulk(wire.Header{Kind: wire.Data, Arg: uint64(sent)}, payload[sent:])
				}
			}
			p.send(answer, nil)
			p.receive()
		})
	}
}

func BenchmarkQuietPoll(b *testing.B) {
	p, _ := startEcho(b)
	p.send(answerAndSleep, nil)
	p.receive()
	for b.Loop() {
		p.Poll(p)
	}
}
