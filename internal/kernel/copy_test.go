package kernel

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyEqualsBuiltin(t *testing.T) {
	original := make([]byte, 2*vectorCopyTo+8)
	_, _ = rand.NewChaCha8([32]byte{}).Read(original)
	for _, n := range []int{0, 1, vectorCopyFrom - 1, vectorCopyFrom, vectorCopyFrom + 67, vectorCopyTo - 1, vectorCopyTo} {
		for _, at := range [][2]int{{0, 0}, {1, n + 3}, {n, 0}, {0, n / 2}, {n / 2, 0}} {
			got, want := bytes.Clone(original), bytes.Clone(original)
			Copy(got[at[0]:][:n], got[at[1]:][:n])
			copy(want[at[0]:][:n], want[at[1]:][:n])
			if !bytes.Equal(got, want) {
				t.Errorf("%d bytes from offset %d to %d differ from copy's", n, at[1], at[0])
			}
		}
	}
}
