// Package membar has the one memory ordering that sync/atomic does not give. An
// atomic load holds back the accesses after it, but may overtake plain loads
// before it. That matters to whoever copies a peer's memory, and then checks a
// flag to learn whether the copy is good.
package membar
