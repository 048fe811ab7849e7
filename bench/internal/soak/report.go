package soak

// A rank writes a report to standard output, as a line of JSON, at each stage.
// On standard input it is told the ranks that it still has after a blow, and the
// end of that input tells it to finish.

type stage string

const (
	ready     stage = "ready"
	regrouped stage = "regrouped"
	closed    stage = "closed"
)

type report struct {
	Stage stage
	Lost  []int // the peers whose traffic ended in a PeerError
	Tally tally
}

// tally counts what has been checked.
type tally struct {
	Messages, Active, Puts, Gets, Atomics, Collectives, Regroupings, Bytes int
}

func (t *tally) add(u tally) {
	t.Messages += u.Messages
	t.Active += u.Active
	t.Puts += u.Puts
	t.Gets += u.Gets
	t.Atomics += u.Atomics
	t.Collectives += u.Collectives
	t.Regroupings += u.Regroupings
	t.Bytes += u.Bytes
}
