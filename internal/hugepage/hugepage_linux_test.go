package hugepage

import (
	"bytes"
	"testing"

	"github.com/golci/golci/internal/view"
)

func TestCopiesAreCountedPageByPage(t *testing.T) {
	var tracker Tracker
	tracker.Note(5*pageSize-10, pageSize+30)
	tracker.Note(5*pageSize-7, 7)
	for number, want := range map[uint64]uint64{3: 0, 4: 17, 5: pageSize, 6: 20, 7: 0} {
		if got := tracker.pages[number].bytes; got != want {
			t.Errorf("page %d: %d bytes, want %d", number, got, want)
		}
	}
	tracker.Note((4+tracked)*pageSize, 1)
	if got := tracker.pages[4]; got != (page{4 + tracked, 1}) {
		t.Errorf("a page that displaces another starts as %+v", got)
	}
}

func TestMovedMemoryKeepsItsContents(t *testing.T) {
	pattern := []byte("golci")
	buf := bytes.Repeat(pattern, pageSize)
	var tracker Tracker
	for range repaid/pageSize + 1 {
		tracker.Note(view.Address(buf), len(buf))
	}
	tracker.Wait()
	if bytes.Count(buf, pattern) != pageSize {
		t.Error("the contents changed")
	}
}
