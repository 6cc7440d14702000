// Package verify compares a source's table with a target's while both are written.
//
// One pass sums up each side's rows in buckets. If some buckets differ, a second pass names the
// rows in them that do. Those suspects are then watched on both sides, until each is seen to
// agree, or to stay wrong while the stream passes it by.
package verify

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/convert"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/plan"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/scan"
	"github.com/sqlsync-io/sqlsync/event"
)

// View shows a source's tables through their options.
type View interface {
	// Table returns a definition as it is shown.
	Table(source *event.Table) (*event.Table, error)
	// Origin returns the place of the source's column that is shown at a place, and whether it is masked.
	Origin(source *event.Table, shown int) (place int, masked bool)
	// Rows returns what shows a table's rows on one goroutine: nil for one that a filter hides. It
	// is nil if they are shown as they are.
	Rows(source *event.Table) func(event.Row) (event.Row, error)
}

type side int

const (
	onSource side = iota
	onTarget
)

// Pair is a source's table and the target's table that it feeds.
type Pair struct {
	// Mapping gives the columns that are compared, and the key among them.
	*convert.Mapping
	queries   [2]scan.Query
	view      View
	shown     *event.Table
	converter *convert.Converter
	respell   []respeller // nil if no column needs it
	// opaque is set for the columns that a first pass need not be able to read.
	opaque []bool

	// locator lists, for each side, the places of the columns by which suspects are looked up: the
	// key, or else one that narrows the search. It is nil if there is none.
	locator [2][]int
	// back turns the target's locator into the source's, if that can be done.
	back *convert.Converter
}

// NewPair fails if the target's table cannot take the source's rows.
func NewPair(source, target *event.Table, view View, rules convert.Rules) (p *Pair, err error) {
	p = &Pair{view: view}
	if p.shown, err = view.Table(source); err != nil {
		return nil, err
	}
	if p.Mapping, err = convert.NewMapping(p.shown, target, rules, new(atomic.Uint64)); err != nil {
		return nil, err
	}
	if len(p.Columns) == 0 {
		return nil, errors.New("the table has no column to compare")
	}
	if p.converter, err = p.Converter(p.shown); err != nil {
		return nil, err
	}
	p.queries = [2]scan.Query{{Table: source, Columns: source.Columns}, {Table: target, Columns: p.Columns}}
	alike := p.Key != nil && p.converter.Identity() && view.Rows(source) == nil
	respell, opaque := make([]respeller, len(p.Columns)), make([]bool, len(p.Columns))
	for i, to := range p.Columns {
		from := p.shown.Columns[p.SourcePlace(i)]
		if respell[i] = respellerFor(from, to, source.Engine, target.Engine); respell[i] != nil {
			p.respell = respell
		}
		opaque[i] = alike && source.Engine == target.Engine && from.Type.Native == to.Type.Native && from.Type.Base == to.Type.Base && !slices.Contains(p.Key, i)
	}
	if alike {
		p.opaque = opaque
	}
	p.chooseLocator()
	return p, nil
}

func (p *Pair) chooseLocator() {
	source, target := p.queries[onSource].Table, p.queries[onTarget].Table
	p.locator[onTarget] = p.Key
	if p.Key == nil {
		p.locator[onTarget] = p.narrowingColumn()
	}
	from, to := &event.Table{Engine: target.Engine}, &event.Table{Engine: source.Engine, Options: source.Options}
	reversible := !p.KeyMayMerge
	for _, i := range p.locator[onTarget] {
		place, masked := p.view.Origin(source, p.SourcePlace(i))
		p.locator[onSource], reversible = append(p.locator[onSource], place), reversible && !masked
		from.Columns = append(from.Columns, event.Column{Name: p.Columns[i].Name, Type: p.Columns[i].Type})
		to.Columns = append(to.Columns, event.Column{Name: p.Columns[i].Name, Type: source.Columns[place].Type})
	}
	// Without a way back, the source is searched whole for rows that only the target has.
	if back, err := convert.NewMapping(from, to, convert.Rules{}, new(atomic.Uint64)); err == nil && reversible {
		p.back, _ = back.Converter(from)
	}
}

// narrowingColumn prefers an indexed column among the integers, whose values every engine compares alike.
func (p *Pair) narrowingColumn() (best []int) {
	for i, c := range p.Columns {
		if c.Type.Kind != event.KindInt || p.shown.Columns[p.SourcePlace(i)].Type.Kind != event.KindInt {
			continue
		}
		if slices.ContainsFunc(p.queries[onTarget].Table.Indexes, func(x event.Index) bool { return x.Columns != nil && x.Columns[0] == c.Name }) {
			return []int{i}
		}
		if best == nil {
			best = []int{i}
		}
	}
	return best
}

// reader brings one side's rows into the form in which they are compared, on one goroutine. Its
// fields describe the last row that it took.
type reader struct {
	*Pair
	side side
	show func(event.Row) (event.Row, error)

	// row has the target's columns, and spelled the same as they are compared.
	row, spelled event.Row
	// identity is the key of spelled, or all of it.
	identity event.Row
	// misfit is why the target cannot hold the source's row. Then only the key of row counts.
	misfit error

	converted, respelled, key, scratch event.Row
}

func (p *Pair) newReader(s side) *reader {
	r := &reader{Pair: p, side: s}
	if s == onSource {
		r.show = p.view.Rows(p.queries[onSource].Table)
	}
	return r
}

// take reports whether a row is to be compared.
func (r *reader) take(row event.Row) (shown bool, err error) {
	if r.show != nil {
		if row, err = r.show(row); row == nil {
			return false, err
		}
	}
	r.row, r.misfit = row, nil
	if r.side == onSource && !r.converter.Identity() {
		if r.converted, r.misfit = r.converter.Append(r.converted[:0], row); r.misfit != nil {
			r.converted = r.salvage(row)
		}
		r.row = r.converted
	}
	r.spelled = r.spell(r.row)
	if r.identity = r.spelled; r.Key != nil {
		r.key = plan.AppendColumns(r.key[:0], r.spelled, r.Key)
		r.identity = r.key
	}
	return true, nil
}

// salvage converts what it can of a row. A value that does not fit keeps its bytes in the class
// Absent, which no row of the target has.
func (r *reader) salvage(row event.Row) (salvaged event.Row) {
	values := row.Values(nil)
	absent := event.Row(nil).AppendHeader(event.Absent, 0)
	for i := range r.Columns {
		place := r.SourcePlace(i)
		alone := slices.Concat(bytes.Repeat(absent, place), event.Row(nil).Append(values[place]), bytes.Repeat(absent, len(values)-place-1))
		v := event.Value{Class: event.Absent, Data: values[place].Data}
		if converted, misfit := r.converter.Append(nil, alone); misfit == nil {
			v = converted.At(i)
		}
		salvaged = salvaged.Append(v)
	}
	return salvaged
}

func (r *reader) spell(row event.Row) event.Row {
	if r.respell == nil {
		return row
	}
	r.respelled = r.respelled[:0]
	for _, respell := range r.respell {
		var v event.Value
		if v, row = row.Next(); respell != nil && v.HasData() {
			r.scratch = respell(r.scratch[:0], v)
			v.Data = r.scratch
		}
		r.respelled = r.respelled.Append(v)
	}
	return r.respelled
}

// locate returns, for each side, what finds the last row there, or nil if it takes a whole scan.
// raw is that row as it was read.
func (r *reader) locate(raw event.Row) (locators [2]event.Row) {
	if locators[onTarget] = searchable(plan.AppendColumns(nil, r.row, r.locator[onTarget])); locators[onTarget] == nil {
		return locators
	}
	if r.side == onSource {
		locators[onSource] = searchable(plan.AppendColumns(nil, raw, r.locator[onSource]))
	} else if r.back != nil {
		if key, misfit := r.back.Append(nil, locators[onTarget]); misfit == nil {
			locators[onSource] = searchable(key)
		}
	}
	return locators
}

// searchable returns nil for a key that SQL cannot be trusted to find: a real may not survive as a literal.
func searchable(key event.Row) event.Row {
	if slices.ContainsFunc(key.Values(nil), func(v event.Value) bool { return !v.HasData() || v.Class == event.Real }) {
		return nil
	}
	return key
}
