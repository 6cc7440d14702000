package poll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

// relation is a table, a view or a query, ready to be read.
type relation struct {
	*event.Table
	// from stands after FROM.
	from string
	// cursor is the place of the cursor column, or -1.
	cursor int
}

func (p *poller) Describe(ctx context.Context) (tables []*event.Table, err error) {
	err = p.use(ctx, &p.session, func(s session) error {
		tables, err = p.describe(ctx, s)
		return err
	})
	return tables, err
}

func (p *poller) describe(ctx context.Context, s session) ([]*event.Table, error) {
	chosen, err := p.choose(ctx, s)
	if err != nil {
		return nil, err
	}
	var stored []event.TableName
	var tables []*event.Table
	only := map[event.TableName]bool{}
	for _, c := range chosen {
		if !c.derived {
			stored, only[c.name] = append(stored, c.name), c.hasHeirs
			continue
		}
		table, err := s.describeResult(ctx, c, p.fromClause(s, c.name, false))
		if err != nil {
			return nil, connection.Rejected(fmt.Errorf("read the columns of %s: %w", c.name, err))
		}
		table.TableName, tables = c.name, append(tables, table)
	}
	described, err := s.describeTables(ctx, stored)
	if err != nil {
		return nil, err
	}
	tables, p.relations = append(tables, described...), map[event.TableName]*relation{}
	for _, table := range tables {
		r := &relation{Table: table, from: p.fromClause(s, table.TableName, only[table.TableName])}
		err := cmp.Or(p.chooseKey(r), p.chooseCursor(r))
		if own := p.own(table.TableName); err == nil && own.Query != "" {
			err = s.fitKey(table)
		}
		if err != nil {
			return nil, connection.Rejected(err)
		}
		p.relations[table.TableName] = r
	}
	return tables, connection.Rejected(p.reviewCursors(tables))
}

// choose returns what the listeners are attached to. A star does not reach a view, unless the
// parameters name it.
func (p *poller) choose(ctx context.Context, s session) (chosen []listed, err error) {
	var all []listed
	if p.Defaults.Query == "" {
		if all, err = s.list(ctx); err != nil {
			return nil, fmt.Errorf("list the source's tables: %w", err)
		}
	}
	var named event.Selection
	for _, t := range p.named {
		if named = append(named, t.pattern); t.Query != "" {
			all = slices.DeleteFunc(all, func(l listed) bool { return t.pattern.Matches(l.name) })
			all = append(all, listed{name: t.name, derived: true, isQuery: true})
		}
	}
	names := make([]event.TableName, len(all))
	for i, l := range all {
		names[i] = l.name
		outright := p.selection.Names(l.name) || named.Names(l.name)
		inSchema := slices.ContainsFunc(p.selection, func(pattern event.Pattern) bool {
			literal, _ := pattern.Literal()
			return literal.Schema == l.name.Schema && pattern.Matches(l.name)
		})
		if p.selection.Matches(l.name) && (outright || !l.derived && !l.unreadable && (inSchema || !l.remote)) {
			chosen = append(chosen, l)
		}
	}
	_, err = source.Select(append(named, p.selection...), names)
	return chosen, connection.Rejected(err)
}

func (p *poller) fromClause(s session, name event.TableName, only bool) string {
	if own := p.own(name); own.Query != "" {
		return "(\n" + own.Query + "\n)" // its last line may be a comment
	} else if only {
		return "ONLY " + s.Table(name)
	}
	return s.Table(name)
}

// chooseKey orders the key as its index does, so that pages can be read along that.
func (p *poller) chooseKey(r *relation) error {
	own := p.own(r.TableName)
	names := own.Key
	if names == nil && r.Key != nil {
		names = r.ColumnNames(r.Key)
	}
	for _, index := range r.Indexes {
		nullable := func(name string) bool { return !index.Primary && !r.Columns[r.ColumnIndex(name)].NotNull }
		if !index.Unique || index.Columns == nil {
			continue
		}
		if names == nil && !slices.ContainsFunc(index.Columns, nullable) ||
			slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(index.Columns))) {
			names = index.Columns
			break
		}
	}
	if names == nil {
		names = p.Defaults.Key
	}
	if len(names) == 0 {
		return fmt.Errorf("table %s has no key by which to tell its rows apart: leave it out of the listeners' tables, "+
			"or name the columns that identify a row in the source's params, as in tables: {%s: {key: [id]}}", r.Table, r.Name)
	}
	r.Key = nil
	for _, name := range names {
		place := r.ColumnIndex(name)
		if place < 0 || slices.Contains(r.Key, place) {
			return fmt.Errorf("the key of table %s must name each of its columns once, and %q does not fit: %s", r.Table, name, columnsOf(r.Table))
		}
		r.Key = append(r.Key, place)
	}
	return nil
}

func (p *poller) chooseCursor(r *relation) error {
	own := p.own(r.TableName)
	if r.cursor = r.ColumnIndex(cmp.Or(own.CursorColumn, p.Defaults.CursorColumn)); r.cursor < 0 && own.CursorColumn != "" {
		return noCursor(r.Table, own.CursorColumn)
	}
	return nil
}

// reviewCursors takes a cursor column that no table has for a slip, and warns of other tables without one.
func (p *poller) reviewCursors(tables []*event.Table) error {
	lacking := slices.DeleteFunc(slices.Clone(tables), func(t *event.Table) bool { return p.relations[t.TableName].cursor >= 0 })
	if p.Defaults.CursorColumn == "" || len(lacking) == 0 {
		return nil
	}
	if len(lacking) == len(tables) {
		return noCursor(lacking[0], p.Defaults.CursorColumn)
	}
	for _, table := range lacking {
		if !p.warned[table.TableName] {
			p.warned[table.TableName] = true
			p.log.Warn("a table lacks the cursor column, so only full traversals find its changes", "table", table.String())
		}
	}
	return nil
}

func noCursor(table *event.Table, name string) error {
	return fmt.Errorf("cursor_column is %q, which table %s lacks: %s", name, table, columnsOf(table))
}

func columnsOf(table *event.Table) string {
	names := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		names[i] = c.Name
	}
	return "its columns are " + strings.Join(names, ", ")
}
