package tcp

import (
	"fmt"
	"testing"

	"github.com/golci/golci/internal/wire"
)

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
