package halo

import (
	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/internal/team"
)

var errClosed = team.Newf(lci.ErrClosed, "halo: the exchange is closed")

func invalidf(format string, args ...any) error { return team.Invalidf("halo: "+format, args...) }

func mismatchf(format string, args ...any) error { return team.Mismatchf("halo: "+format, args...) }
