// Package device is one independent lane of communication: progress, waiting,
// and both halves of each protocol. Programs use package lci instead.
//
// One lock guards a device and all that hangs from it: its transport, matching
// tables, endpoints, peers and requests. Exported methods take it, and the rest
// expect it held unless they say otherwise. Users' code never runs under it,
// except for a reduction's operator.
//
// To follow a message, read direct.go, send.go, frames.go and recv.go, and rendezvous.go if
// it is large. request.go is the life of an operation that cannot finish at
// once; progress.go and wait.go are what drives it.
package device
