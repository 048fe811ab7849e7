package op

// Stats are a rank's counters. Package lci documents the fields.
type Stats struct {
	Transports map[string]Traffic
	Peers      []PeerStats

	RetriesNoRoom, RetriesBacklog, CreditMisses uint64
	Sleeps                                      uint64

	Pending, Backlog, PostedReceives, Unexpected, HeldBytes int
}

// PeerStats is the traffic to one peer.
type PeerStats struct {
	Rank      int
	Transport string
	Traffic
}

// Traffic counts what a rank has started, by protocol, and the large payloads
// that it has moved, by method.
type Traffic struct {
	Eager, Rendezvous, Active, OneSided Count

	SingleCopyBytes, MappedBytes, StreamedBytes uint64
}

// Count is a number of messages and the bytes in them.
type Count struct{ Messages, Bytes uint64 }

// Note counts one message. It is no method, since lci exports Count.
func Note(c *Count, bytes int) {
	c.Messages++
	c.Bytes += uint64(bytes)
}

func (c Count) plus(d Count) Count { return Count{c.Messages + d.Messages, c.Bytes + d.Bytes} }

// Sum returns the traffic of both.
func Sum(a, b Traffic) Traffic {
	return Traffic{
		a.Eager.plus(b.Eager), a.Rendezvous.plus(b.Rendezvous), a.Active.plus(b.Active), a.OneSided.plus(b.OneSided),
		a.SingleCopyBytes + b.SingleCopyBytes, a.MappedBytes + b.MappedBytes, a.StreamedBytes + b.StreamedBytes,
	}
}
