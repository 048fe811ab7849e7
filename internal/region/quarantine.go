package region

import (
	"slices"
	"sync"

	"github.com/golci/golci/internal/view"
)

var quarantine struct {
	sync.Mutex
	buffers [][]byte
}

// Quarantine keeps the addresses of buf, to which a peer may write at any time,
// from being used for anything else. That is for good, and holds both on the
// heap and in an allocated region.
func Quarantine(buf []byte) {
	quarantine.Lock()
	defer quarantine.Unlock()
	quarantine.buffers = append(quarantine.buffers, buf)
}

func (m *Mapping) quarantined() bool {
	quarantine.Lock()
	defer quarantine.Unlock()
	return slices.ContainsFunc(quarantine.buffers, func(buf []byte) bool { return view.Address(buf)-m.base() < uint64(len(m.whole)) })
}
