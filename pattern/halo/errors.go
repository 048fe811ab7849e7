package halo

import (
	"fmt"

	"github.com/golci/golci/lci"
)

var errClosed = &fault{"the exchange is closed", lci.ErrClosed}

// fault is one of lci's kinds of error, in this package's words.
type fault struct {
	text string
	kind error
}

func (f *fault) Error() string { return "halo: " + f.text }
func (f *fault) Unwrap() error { return f.kind }

func invalidf(format string, args ...any) error {
	return &fault{fmt.Sprintf(format, args...), lci.ErrInvalid}
}

func mismatchf(format string, args ...any) error {
	return &fault{fmt.Sprintf(format, args...), lci.ErrMismatch}
}
