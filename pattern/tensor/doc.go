// Package tensor spreads dense tensors of any order over ranks, and moves them
// from one distribution to another. It is the exchange behind distributed
// contractions, transposes and FFTs.
//
// A [Distribution] says which rank holds each element, and where. A [Plan] moves
// a tensor between two of them, as often as needed. Both ends work out for
// themselves what travels, so messages carry values and no indices, and a pair
// of ranks exchanges at most one message each way.
//
// # Layout
//
// A dimension of extent n, with P ranks and V virtual blocks on each, is cut into
// F = P·V blocks of b = ⌈n/F⌉ slots. Index g lies in block r at slot k:
//
//	cyclic:   r = g mod F   k = g div F
//	blocked:  r = g div b   k = g mod b
//
// Block r belongs to grid coordinate r mod P, as its virtual block r div P. A
// rank stores its virtual blocks one after another. Among the blocks, and within
// each, dimension 0 varies fastest. Slots that no index reaches are padding.
package tensor
