// Package pilot moves boxes of a distributed buffer to receivers that know what
// they need, but not who has it or in what pieces. It is modelled on the receive
// arbiter in Celerity.
//
// A sender announces each [Box] with a small pilot message, and sends its
// elements then or later. A receiver asks for a region with [Recv], and each
// fragment whose pilot falls in the region lands in place, without touching the
// elements around it. Requests, pilots and payloads may come in any order.
// [Incoming.Await] waits for a part of a region, and [Gather] takes one chunk, or
// none, from every other rank.
//
// # Transfer ids
//
// The two ends of a transfer name it by an id that the program works out alike on
// all ranks. One id may have several disjoint requests on a rank, and each box
// that is sent lies within one of them. An id may be used again once its
// receiver has finished with it.
//
// # Failure
//
// Nobody can tell who depends on a transfer, so the first failure fails the
// [Exchange] on every rank: what is pending ends with that error, and so does all
// that follows. That includes bad input, which is [lci.ErrInvalid] where it was
// given and [lci.ErrMismatch] elsewhere, and a member's death. After a failure,
// the buffers of unfinished transfers are the exchange's until Close returns.
package pilot
