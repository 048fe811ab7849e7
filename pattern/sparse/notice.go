package sparse

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/golci/golci/lci"
)

// A notice is an active message that announces a bundle. Its tag is the round,
// and its payload the bundle's blobs, size and messageSize, as little-endian uint64.
const noticeID lci.RemoteComp = 1

const noticeSize = 24

func appendNotice(b []byte, u *bundle) []byte {
	for _, v := range [...]int{u.blobs, u.size, u.messageSize} {
		b = binary.LittleEndian.AppendUint64(b, uint64(v))
	}
	return b
}

func parseNotice(b []byte) (*bundle, bool) {
	if len(b) != noticeSize {
		return nil, false
	}
	field := func(i int) int { return int(binary.LittleEndian.Uint64(b[8*i:])) }
	u := &bundle{blobs: field(0), size: field(1), messageSize: field(2)}
	return u, u.blobs > 0 && u.blobs <= u.size/headerSize && u.size <= maxBundle && u.size%8 == 0 && u.messageSize > 0
}

// announce returns when the other ranks that are to get bundles have their notices.
func (x *Exchanger[T]) announce(ctx context.Context, round int, out []*bundle) error {
	t := x.team
	am := lci.AM().Group(t.Group).Endpoint(t.Endpoint).RemoteComp(noticeID).Tag(round).Copy()
	var buf [noticeSize]byte
	for _, u := range out {
		if u.peer == t.Group.Rank() {
			continue
		}
		if err := am.To(u.peer).Buf(appendNotice(buf[:0], u)).Post(nil); err != nil {
			return t.Quit(err)
		}
	}
	if err := t.Endpoint.Drain(ctx); err != nil {
		return t.Quit(err)
	}
	return nil
}

// noticeBoard gathers notices from progress.
type noticeBoard struct {
	mu sync.Mutex
	// By the round's parity: each round has a barrier, so no member is two ahead.
	rounds  [2][]*bundle
	garbled error
}

// Signal takes a notice.
func (n *noticeBoard) Signal(st lci.Status) {
	n.mu.Lock()
	defer n.mu.Unlock()
	u, ok := parseNotice(st.Buf)
	if !ok {
		n.garbled = fmt.Errorf("the notice from rank %d is corrupt", st.Rank)
		return
	}
	u.peer = st.Rank
	n.rounds[st.Tag&1] = append(n.rounds[st.Tag&1], u)
}

// take removes a round's bundles, which are yet to be allotted.
func (n *noticeBoard) take(round int) ([]*bundle, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	bundles := n.rounds[round&1]
	n.rounds[round&1] = nil
	return bundles, n.garbled
}
