package pilot

import (
	"github.com/golci/golci/lci"
	"github.com/golci/golci/pattern/internal/team"
)

var (
	errClosed     = closedf("the exchange is closed")
	errNoExchange = invalidf("the exchange is nil")
)

func invalidf(format string, args ...any) error { return team.Invalidf("pilot: "+format, args...) }

func mismatchf(format string, args ...any) error { return team.Mismatchf("pilot: "+format, args...) }

func closedf(format string, args ...any) error {
	return team.Newf(lci.ErrClosed, "pilot: "+format, args...)
}
