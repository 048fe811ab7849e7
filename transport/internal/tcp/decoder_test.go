package tcp

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/golci/golci/internal/wire"
)

type frame struct {
	header  wire.Header
	payload string
}

// A tape records frames, with bulk ones as single bytes, so that it does not
// matter where they were cut.
type tape []frame

func (t *tape) Window(int, wire.Header, int) []byte { return nil }
func (t *tape) Down(int, error)                     {}

func (t *tape) Frame(_ int, h wire.Header, payload []byte) bool {
	if !h.Kind.Bulk() || len(payload) == 0 {
		*t = append(*t, frame{h, string(payload)})
		return true
	}
	for i := range payload {
		*t = append(*t, frame{h, string(payload[i : i+1])})
		h.Arg++
	}
	return true
}

func sample() (stream []byte, want tape) {
	for _, f := range []frame{
		{wire.Header{Kind: wire.Eager, Space: 1, Tag: 2, Arg: 3}, "whole"},
		{wire.Header{Kind: wire.Data, Tag: 7, Arg: 1 << 40}, "cut anywhere"},
		{wire.Header{Kind: wire.PutData}, ""},
		{wire.Header{Kind: wire.Bye}, ""},
	} {
		stream = append(appendHeader(stream, f.header, len(f.payload)), f.payload...)
		want.Frame(0, f.header, []byte(f.payload))
	}
	return stream, want
}

func play(stream []byte, cut int) (got tape, rest []byte, err error) {
	var d decoder
	if rest, err = d.decode(stream[:cut], &got); err == nil {
		rest, err = d.decode(append(bytes.Clone(rest), stream[cut:]...), &got)
	}
	return got, rest, err
}

func TestDecodeCutAtEveryByte(t *testing.T) {
	stream, want := sample()
	for cut := range len(stream) + 1 {
		if got, rest, err := play(stream, cut); err != nil || len(rest) > 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("cut at %d: got %v, rest %x, error %v", cut, got, rest, err)
		}
	}
}

func TestHeaderCheck(t *testing.T) {
	stream, _ := sample()
	for bit := range headerSize * 8 {
		header := bytes.Clone(stream[:headerSize])
		header[bit/8] ^= 1 << (bit % 8)
		if _, _, err := parseHeader(header); err == nil {
			t.Errorf("flipping bit %d went unnoticed", bit)
		}
	}
	if _, _, err := parseHeader(make([]byte, headerSize)); err == nil {
		t.Error("zeros passed for a header")
	}
}

func FuzzDecode(f *testing.F) {
	stream, _ := sample()
	f.Add(stream, uint16(40), uint8(wire.Data), uint32(3))
	f.Add(stream, uint16(0), uint8(wire.Eager), uint32(1<<31))
	f.Fuzz(func(t *testing.T, tail []byte, cut uint16, kind uint8, length uint32) {
		// A sound header first, or the check would stop nearly every input.
		stream := append(appendHeader(nil, wire.Header{Kind: wire.Kind(kind)}, int(length)), tail...)
		want, wantRest, wantErr := play(stream, 0)
		got, rest, err := play(stream, int(cut)%len(stream))
		if !reflect.DeepEqual(got, want) || !bytes.Equal(rest, wantRest) || (err == nil) != (wantErr == nil) {
			t.Fatalf("cut: %v, %x, %v; whole: %v, %x, %v", got, rest, err, want, wantRest, wantErr)
		}
		if length > maxBulk && err == nil {
			t.Fatalf("took a frame of %d bytes", length)
		}
	})
}

func FuzzParseReply(f *testing.F) {
	for _, seed := range [][]byte{{}, {welcome}, {wait}, {turnAway}, {turnAway, 'x'}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		if err := parseReply(reply); (err == nil) != bytes.Equal(reply, []byte{welcome}) {
			t.Fatalf("%x gave %v", reply, err)
		}
	})
}
