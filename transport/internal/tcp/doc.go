// Package tcp carries frames between hosts, over one connection for each pair
// of devices, made on first use.
//
// # Who does what
//
// Netpoll (github.com/cloudwego/netpoll) does the waiting. It dials, and
// its poller tells the carrier when there is a connection to accept, when a
// handshake can go on, and when a sleeping device must wake. It never touches a
// frame, because its Reader buffers without limit and cannot fill a caller's
// memory. With GOMAXPROCS=1 it is Go's own poller that wakes the device.
//
// Poll, Flush and the links move the bytes themselves, with non-blocking system
// calls on the device's goroutine. Short frames are gathered into one write.
// Long ones leave from the caller's buffer, the longest without even the kernel's
// copy, and bulk input lands in the receiver's window.
//
// # Lost hosts
//
// A peer is alive for as long as its kernel answers, even if its process is
// paused. A host that stops answering is Down within Config.PeerTimeout, which
// counts as two seconds if it is less. Before Linux 6.15, a host lost while its
// receive window is shut can take minutes longer, since the kernel's probes of
// that window cannot be hastened.
package tcp
