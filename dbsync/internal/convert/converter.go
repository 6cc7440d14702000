package convert

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/sqlsync-io/sqlsync/event"
)

// Converter turns rows of one layout into rows of its Mapping's Columns. It is safe for
// concurrent use.
type Converter struct {
	pairs    []*pair // one for each column of the layout; nil where it is not written
	identity bool
	replaced *atomic.Uint64
}

// Converter returns the Converter for rows of the source's whole definition, or of its streamed one.
func (m *Mapping) Converter(layout *event.Table) (*Converter, error) {
	c := &Converter{pairs: make([]*pair, len(layout.Columns)), identity: true, replaced: m.replaced}
	written := 0
	for i, column := range layout.Columns {
		place := m.place(column.Name)
		if place < 0 && m.source.ColumnIndex(column.Name) >= 0 {
			c.identity = false
			continue
		}
		if place != written {
			return nil, columnError(m.source, column.Name, "%w", errChanged)
		}
		p, err := m.pairs[place].retyped(column.Type)
		if err != nil {
			return nil, columnError(m.source, column.Name, "%w", err)
		}
		c.pairs[i], c.identity = p, c.identity && p.untouched && !p.refusesNull
		written++
	}
	if written < len(m.pairs) {
		return nil, columnError(m.source, m.pairs[written].from.Name, "%w", errChanged)
	}
	return c, nil
}

// Identity reports whether rows pass through untouched, so that Append need not be called.
func (c *Converter) Identity() bool { return c.identity }

// Append appends the target's row to dst, which must not share room with row. Null and absent
// values pass through. Its error is a *Misfit, and leaves dst as it was.
func (c *Converter) Append(dst, row event.Row) (event.Row, error) {
	start := len(dst)
	for _, p := range c.pairs {
		var v event.Value
		v, row = row.Next()
		switch {
		case p == nil:
		case v.Class == event.Null && p.refusesNull:
			return dst[:start], p.misfit(v, nullInCounter)
		case p.untouched || !v.HasData():
			dst = dst.Append(v)
		default:
			var f *flaw
			if dst, f = c.appendValue(dst, p, v); f != nil {
				return dst[:start], p.misfit(v, f)
			}
		}
	}
	return dst, nil
}

// appendValue converts in place, behind a header that guesses the size and is corrected afterwards.
func (c *Converter) appendValue(dst event.Row, p *pair, v event.Value) (event.Row, *flaw) {
	header := len(dst)
	dst = dst.AppendHeader(v.Class, len(v.Data))
	data := len(dst)
	out, class, f := p.convert(dst, v)
	if f != nil {
		if out, class, f = p.mend(dst, v, f); f != nil {
			return dst, f
		}
		c.replaced.Add(1)
	}
	var room [binary.MaxVarintLen64]byte
	return slices.Replace(out, header, data, event.Row(room[:0]).AppendHeader(class, len(out)-data)...), nil
}
