package simulation

import (
	"slices"

	"github.com/golci/golci/lci"
)

// node is an operation in a graph, which is thus posted from a handler.
type node struct {
	w     *world
	o     *operation
	after []*operation
}

func (n node) Post(c lci.Comp) error {
	w, o := n.w, n.o
	w.note(func() {
		if o.started != 0 || slices.ContainsFunc(n.after, func(p *operation) bool { return !p.succeeded() }) {
			w.failf("#%d was started out of turn in its graph", o.id)
		}
		o.how, o.started = "graph", w.tick()
	})
	err := o.verbs.post(w.handler(o.rank, func(st lci.Status) {
		w.signalled(o, st)
		c.Signal(st)
	}))
	w.returned(o)
	if err != nil {
		w.finish(o, lci.Status{Err: err})
	}
	return err
}

// startGraph runs a graph of operations that need no move from their peers.
func (w *world) startGraph(r *rank, s *space) {
	g := lci.NewGraph(r.rt.Device())
	var parts []*operation
	var nodes []lci.Node
	for range 1 + w.random.IntN(4) {
		n := node{w: w, o: w.newOneWay(r, s, byHandler, byQueue)}
		var after []lci.Node
		for i, part := range parts {
			if w.oneIn(2) {
				n.after, after = append(n.after, part), append(after, nodes[i])
			}
		}
		parts, nodes = append(parts, n.o), append(nodes, g.Add(n, after...))
	}
	ends := 0
	g.AddFunc(func() error { w.note(func() { ends++ }); return nil }, nodes...)

	o := w.newOperation(graph, r, s)
	o.onFinish = func() {
		failed := slices.ContainsFunc(parts, (*operation).failed)
		if slices.ContainsFunc(parts, (*operation).pending) || failed != o.failed() || failed != (ends == 0) || ends > 1 {
			w.failf("graph #%d ended with error %v, which does not follow from its nodes", o.id, o.status.Err)
		}
	}
	w.note(func() { o.started = w.tick() })
	if err := g.Post(lci.Handler(func(st lci.Status) { w.finish(o, st) })); err != nil {
		w.finish(o, lci.Status{Err: err})
	}
}
