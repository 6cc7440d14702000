package config

import (
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// Place is a line of a file. It is zero for what came from the command line.
type Place struct {
	File string
	Line int
}

// Wrap marks an error as a mistake at this place, unless it already has one. It leaves nil alone.
func (p Place) Wrap(err error) error {
	if err == nil {
		return nil
	}
	if several := finding.Split(err); len(several) > 1 {
		placed := make([]error, len(several))
		for i, one := range several {
			placed[i] = p.Wrap(one.Err)
		}
		return errors.Join(placed...)
	}
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed
	}
	return &Error{Place: p, Err: err}
}

// Errorf describes a mistake at this place.
func (p Place) Errorf(format string, args ...any) error {
	return &Error{Place: p, Err: fmt.Errorf(format, args...)}
}

// Error is a mistake in the configuration.
type Error struct {
	Place
	Err error
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }
