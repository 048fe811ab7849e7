package pmi

import (
	"io"
	"slices"
	"strings"
	"testing"
)

// script plays a launcher's side, and keeps each write apart.
type script struct {
	io.Reader
	writes []string
}

func (s *script) Write(p []byte) (int, error) {
	s.writes = append(s.writes, string(p))
	return len(p), nil
}

const replies = `cmd=initack
cmd=set size=4
cmd=set rank=3
cmd=set debug=0
cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2
cmd=my_kvsname kvsname=job.1
cmd=put_result rc=0
cmd=barrier_out tag=0
rc=0 cmd=get_result msg=success value=a=b
cmd=finalize_ack
`

type outcome struct {
	rank, size int
	value      string
}

func converse(replies string) (o outcome, writes []string, err error) {
	s := &script{Reader: strings.NewReader(replies)}
	c := NewClient(s)
	for _, step := range []func(){
		func() { o.rank, o.size, err = c.Identify(3) },
		func() { _, err = c.Init() },
		func() { err = c.Put("k", "v") },
		func() { err = c.Barrier() },
		func() { o.value, err = c.Get("k") },
		func() { err = c.Finalize() },
	} {
		if step(); err != nil {
			break
		}
	}
	return o, s.writes, err
}

func TestConversation(t *testing.T) {
	o, writes, err := converse(replies)
	want := []string{
		"cmd=initack pmiid=3\n", "cmd=init pmi_version=1 pmi_subversion=1\n", "cmd=get_my_kvsname\n",
		"cmd=put kvsname=job.1 key=k value=v\n", "cmd=barrier_in\n", "cmd=get kvsname=job.1 key=k\n", "cmd=finalize\n",
	}
	if err != nil || o != (outcome{3, 4, "a=b"}) || !slices.Equal(writes, want) {
		t.Errorf("got %+v, %v, after writing %q", o, err, writes)
	}
}

func TestRepliesCutAtEveryByte(t *testing.T) {
	for n := range replies {
		if _, _, err := converse(replies[:n]); err == nil {
			t.Errorf("no error when cut at %d", n)
		}
	}
}

func TestRefusalIsQuoted(t *testing.T) {
	_, _, err := converse(strings.Replace(replies, "put_result rc=0", "put_result rc=-1 msg=full", 1))
	if err == nil || !strings.Contains(err.Error(), "msg=full") {
		t.Errorf("got %v", err)
	}
}

func TestNothingIsSentThatALauncherWouldMangle(t *testing.T) {
	for _, pair := range [][2]string{
		{"k", "a b"}, {"k", "a=b"}, {"k", "a\n"}, {"k", "é"}, {"k", ""},
		{"k", strings.Repeat("v", MaxValue+1)}, {strings.Repeat("k", 64), "v"},
	} {
		s := &script{Reader: strings.NewReader("cmd=put_result\n")}
		if err := NewClient(s).Put(pair[0], pair[1]); err == nil || len(s.writes) != 0 {
			t.Errorf("%q: %v, after writing %q", pair, err, s.writes)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(replies)
	f.Add(strings.Replace(replies, "job.1", strings.Repeat("j", 1000), 1))
	f.Fuzz(func(t *testing.T, replies string) {
		_, writes, _ := converse(replies)
		for _, line := range writes {
			if len(line) >= 1024 || strings.Index(line, "\n") != len(line)-1 {
				t.Errorf("wrote %q", line)
			}
		}
	})
}
