// Package matching pairs messages with receives, in constant time at any depth.
//
// It does no I/O, reads no clock and starts no goroutines, and its types are
// not safe for concurrent use. A device keeps one [Receives] and one
// [Messages]: an arriving message takes the oldest receive that fits it or is
// held, and a new receive takes the oldest held message that fits it or is
// posted. Programs use package lci instead.
package matching

import "github.com/golci/golci/internal/op"

// Key is what a message is matched by. A receive's key is a pattern: its Rank
// may be lci.AnyRank and its Tag lci.AnyTag.
type Key struct {
	Space     uint64 // a group or a matching engine
	Rank, Tag int
}

// A shape says which fields of a pattern are wild. A message fits exactly one
// pattern of each shape, which is what makes a wildcard a look-up, not a search.
type shape uint8

const (
	exact shape = iota
	anyRank
	anyTag
	shapes = anyRank | anyTag + 1
)

func (k Key) shape() shape {
	s := exact
	if k.Rank == op.AnyRank {
		s |= anyRank
	}
	if k.Tag == op.AnyTag {
		s |= anyTag
	}
	return s
}

// pattern returns the pattern of that shape which a message with key k fits.
func (k Key) pattern(s shape) Key {
	if s&anyRank != 0 {
		k.Rank = op.AnyRank
	}
	if s&anyTag != 0 {
		k.Tag = op.AnyTag
	}
	return k
}
