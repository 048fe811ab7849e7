package lci

// MatchingEngine is a private space, within a group, for tags and the order of
// collectives.
type MatchingEngine struct {
	route route
	group *Group
	id    int
}

// NewMatchingEngine opens an engine that pairs with each member's engine of that
// id. It is local. Once closed, an id may be opened again, and then pairs with the
// members' next engines of that id.
func (g *Group) NewMatchingEngine(id int) (*MatchingEngine, error) {
	space, err := g.core.NewEngine(id)
	if err != nil {
		return nil, within("new matching engine", err)
	}
	return &MatchingEngine{newRoute(g.route.endpoint, space), g, id}, nil
}

// Close is [Group.Close] for this engine alone.
func (m *MatchingEngine) Close() error {
	m.group.core.CloseEngine(m.id, m.route.space)
	return nil
}
