// Package convert checks and converts rows for a target table as it exists. Servers round, cut
// and pad many values without a word, so every value is checked here: it arrives exactly, is
// replaced under a rule that the user chose, or is a Misfit.
package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
)

// Mapping pairs a source table's columns with a target table's. It never changes.
type Mapping struct {
	// Columns are the target's columns that are written, in the source's order.
	Columns []event.Column
	// Key is the source's key, as places in Columns. It is nil if there is none, or if one of
	// its columns is not written.
	Key []int
	// KeyMayMerge is set if keys that are distinct on the source could be equal on the target.
	KeyMayMerge bool
	// KeyLoose is set if keys that differ as bytes, before or after conversion, can be equal on
	// the target. KeyMayMerge implies it.
	KeyLoose bool

	source   *event.Table
	pairs    []*pair // one for each of Columns
	replaced *atomic.Uint64
}

// NewMapping pairs the columns of two whole definitions by name. Each value that a rule replaces
// adds one to replaced.
func NewMapping(source, target *event.Table, rules Rules, replaced *atomic.Uint64) (*Mapping, error) {
	if err := rules.Validate(); err != nil {
		return nil, err
	}
	m := &Mapping{source: source, replaced: replaced}
	claimed := make([]string, len(target.Columns))
	for i, from := range source.Columns {
		place := findColumn(target, from.Name)
		switch {
		case place < 0 && from.Unsent:
			continue
		case place < 0:
			return nil, columnError(source, from.Name, "the target table has no such column; add it there, or exclude it")
		case claimed[place] != "":
			return nil, columnError(source, from.Name, "the target cannot tell its name from %q; rename or exclude one of them", claimed[place])
		}
		claimed[place] = from.Name
		to := target.Columns[place]
		if to.Generated != "" {
			continue
		}
		if from.Unsent {
			return nil, columnError(source, from.Name, "the source generates it and does not send its changes, so the target's "+
				"ordinary column would go stale; make it a generated column there, or drop it")
		}
		p := &pair{from: sideOf(source, from), to: sideOf(target, to), key: slices.Contains(source.Key, i)}
		if !p.key {
			p.rules = rules
		}
		if err := p.plan(); err != nil {
			return nil, columnError(source, from.Name, "%w", err)
		}
		m.Columns, m.pairs = append(m.Columns, to), append(m.pairs, p)
	}
	for place, c := range target.Columns {
		if claimed[place] == "" && c.NotNull && c.Default == "" && c.Generated == "" && !c.Counter {
			return nil, columnError(source, c.Name, "only the target has it, and it is NOT NULL without a default; give it a default, allow NULL, or drop it")
		}
	}
	m.placeKey()
	return m, nil
}

func (m *Mapping) placeKey() {
	var key []int
	for _, name := range m.source.ColumnNames(m.source.Key) {
		place := m.place(name)
		if place < 0 {
			return
		}
		key = append(key, place)
	}
	m.Key = key
	for _, place := range key {
		m.KeyMayMerge = m.KeyMayMerge || m.pairs[place].mayMerge()
		m.KeyLoose = m.KeyLoose || m.KeyMayMerge || m.pairs[place].loose()
	}
}

// place returns where a source's column is in Columns, or -1.
func (m *Mapping) place(name string) int {
	return slices.IndexFunc(m.pairs, func(p *pair) bool { return p.from.Name == name })
}

// findColumn returns the place of the column that a name means in the table's engine, or -1.
func findColumn(t *event.Table, name string) int {
	if place := t.ColumnIndex(name); place >= 0 || t.Engine == event.Postgres {
		return place
	}
	return slices.IndexFunc(t.Columns, func(c event.Column) bool { return strings.EqualFold(c.Name, name) })
}

func columnError(t *event.Table, column, format string, args ...any) error {
	return fmt.Errorf("table %q, column %q: %w", t.String(), column, fmt.Errorf(format, args...))
}

var errChanged = errors.New("these rows and the source's definition do not agree on it, so the table was altered; copy the table again")

// SourcePlace returns the place in the source's definition of the column that feeds one of Columns.
func (m *Mapping) SourcePlace(column int) int { return m.source.ColumnIndex(m.pairs[column].from.Name) }
