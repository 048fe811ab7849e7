package sparse

import (
	"bytes"
	"testing"
)

func encode(r record) []byte {
	u := bundle{size: recordSize(len(r.Data))}
	allot([]*bundle{&u}, nil)
	u.put(r.From, r.To, r.Data)
	return u.buf
}

var (
	goodRecord = encode(record{1 << 63, 2, []byte("hello")})
	goodNotice = appendNotice(nil, &bundle{blobs: 1, size: 32, messageSize: 7})
)

func TestCutAtEveryByte(t *testing.T) {
	for n := range len(goodRecord) + 1 {
		if _, _, ok := nextRecord(goodRecord[:n]); ok != (n == len(goodRecord)) {
			t.Errorf("%d bytes of a record: accepted is %v", n, ok)
		}
	}
	for n := range len(goodNotice) + 1 {
		if _, ok := parseNotice(goodNotice[:n]); ok != (n == len(goodNotice)) {
			t.Errorf("%d bytes of a notice: accepted is %v", n, ok)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(goodRecord)
	f.Add(bytes.Repeat([]byte{0xff}, 32))
	f.Fuzz(func(t *testing.T, b []byte) {
		r, rest, ok := nextRecord(b)
		if !ok {
			return
		}
		if again := encode(r); len(again)+len(rest) != len(b) || !bytes.HasPrefix(b, again[:headerSize+len(r.Data)]) {
			t.Errorf("%x came back as %x and %d more bytes", b, again, len(rest))
		}
	})
}

func FuzzNotice(f *testing.F) {
	f.Add(goodNotice)
	f.Add(bytes.Repeat([]byte{0xff}, noticeSize))
	f.Fuzz(func(t *testing.T, b []byte) {
		if u, ok := parseNotice(b); ok && (u.size < headerSize || !bytes.Equal(appendNotice(nil, u), b)) {
			t.Errorf("%x was read as %+v", b, u)
		}
	})
}
