package team

import (
	"fmt"

	"github.com/golci/golci/lci"
)

// kindError is one of lci's errors, in a pattern's own words.
type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

// Newf returns an error that is kind for errors.Is, and reads as the formatted
// text alone.
func Newf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// Invalidf is Newf for lci.ErrInvalid.
func Invalidf(format string, args ...any) error { return Newf(lci.ErrInvalid, format, args...) }

// Mismatchf is Newf for lci.ErrMismatch.
func Mismatchf(format string, args ...any) error { return Newf(lci.ErrMismatch, format, args...) }

// Within names the package and operation in which err, which may be nil, arose.
func Within(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, err)
}

// ElemSize returns the size of T, or an error if T cannot travel in a message.
func ElemSize[T any]() (size int, err error) {
	var one [1]T
	defer func() {
		if refusal := recover(); refusal != nil {
			err = Invalidf("%v", refusal)
		}
	}()
	if size = len(lci.Bytes(one[:])); size == 0 {
		return 0, Invalidf("the element type %T has size 0", one[0])
	}
	return size, nil
}
