// Package convert checks and converts rows for a target table as it exists.
package convert

import (
	"errors"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
)

// Mapping pairs a source table's columns with a target table's.
type Mapping struct {
	Columns     []event.Column
	Key         []int
	KeyMayMerge bool
	KeyLoose    bool
}

// NewMapping pairs columns by name.
func NewMapping(source, target *event.Table, rules Rules, replaced *atomic.Uint64) (*Mapping, error) {
	return nil, errors.ErrUnsupported
}

// Converter turns rows of one layout into rows of the Mapping's Columns.
type Converter struct{}

// Converter returns the Converter for rows laid out as given.
func (m *Mapping) Converter(layout *event.Table) (*Converter, error) { return nil, errors.ErrUnsupported }

// Identity reports whether rows pass through untouched.
func (c *Converter) Identity() bool { return false }

// Append appends the target's row to dst.
func (c *Converter) Append(dst, row event.Row) (event.Row, error) { return dst, errors.ErrUnsupported }

// Misfit is a value that its target column cannot hold.
type Misfit struct{ Column, Reason, Remedy string }

func (m *Misfit) Error() string { return m.Column + ": " + m.Reason + "; " + m.Remedy }
