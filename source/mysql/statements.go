package mysql

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

// deliverStatement reports what a statement did to captured tables.
func (s *stream) deliverStatement(ctx context.Context, e *binlog.Event, txn *transaction) error {
	q, err := e.Query()
	if err != nil || isControl(q.Text) {
		return err
	}
	// The server rewrites CREATE TABLE … SELECT, in UTF-8 whatever the client's character set.
	generated := txn.begun && bytes.HasPrefix(q.Text, []byte("CREATE"))
	if q.Collation != 0 && !generated && slices.ContainsFunc(q.Text, func(c byte) bool { return c >= 0x80 }) {
		charset, err := s.connector.charsets.Of(ctx, uint64(q.Collation))
		if err != nil {
			return err
		}
		q.Text = charset.Append(nil, q.Text)
	}
	parsed := statement.Parse(string(q.Text), string(q.Database), q.SQLMode)
	if parsed.Mentions != nil {
		return s.deliverWrite(ctx, parsed)
	}
	s.programs = nil // it may have defined one
	for _, effect := range parsed.Effects {
		if effect.Action == statement.Truncate && e.Flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0 {
			effect.Action, effect.Cause = statement.Change, "was truncated, or else a temporary table of its name was"
		}
		if err := s.deliverEffect(ctx, effect); err != nil {
			return err
		}
	}
	for _, effect := range parsed.Effects {
		if err := s.refresh(ctx, s.resolve(effect.Name)); err != nil {
			return err
		}
	}
	return nil
}

// resolve spells a name from a statement as the catalog does.
func (s *stream) resolve(name statement.Name) event.TableName {
	if !s.settings.foldsNames() {
		return tableName(s.database, name.Database, name.Table)
	}
	folded := tableName(strings.ToLower(s.database), strings.ToLower(name.Database), strings.ToLower(name.Table))
	for _, table := range s.captured.all() {
		if strings.EqualFold(table.Schema, folded.Schema) && strings.EqualFold(table.Name, folded.Name) {
			return table.TableName
		}
	}
	return folded
}

func (s *stream) deliverEffect(ctx context.Context, effect statement.Effect) (err error) {
	name, position := s.resolve(effect.Name), s.delivery.txn.Position
	if effect.Action == statement.DropDatabase {
		for _, table := range s.captured.all() {
			if s.resolve(statement.Name{Database: effect.Name.Database, Table: table.Name}) == table.TableName && err == nil {
				err = s.report(table.TableName, effect.Cause)
			}
		}
		return err
	}
	if !s.connector.selection.matches(name) {
		return nil
	}
	table, known := s.captured.get(name)
	switch effect.Action {
	case statement.Create, statement.Ensure:
		if !known {
			s.maps.forget(name)
			_, _, err = s.discover(ctx, name)
		}
		// A table that was described after this point is the very one that is being created.
		if !known || effect.Action == statement.Ensure || table.asOf >= position {
			return err
		}
	case statement.Truncate:
		if table, known, err = s.discover(ctx, name); err != nil || !known {
			return err
		}
		truncated := &event.Table{TableName: name, Engine: s.engine}
		if m := s.maps.byName[name]; m != nil && m.layout != nil {
			truncated = m.layout.Table
		} else if table.Columns != nil {
			truncated = table.Streamed()
		}
		return s.add(&event.Event{Op: event.OpTruncate, Table: truncated})
	case statement.Change:
		// A table that went away while the stream was stopped is no longer listed.
		if !known && position > s.backlogEnd {
			return nil
		}
	default:
		if !known || isHarmless(effect, table, table.asOf < position) {
			return nil
		}
	}
	return s.report(name, effect.Cause)
}

// isHarmless reports whether a change to indexes or constraints leaves the table's key and
// cascades alone. What is dropped can be judged only by a description from before it.
func isHarmless(effect statement.Effect, table description, predates bool) bool {
	hasPrimaryKey := slices.ContainsFunc(table.Indexes, func(index event.Index) bool { return index.Primary })
	keepsKey := hasPrimaryKey || predates && !slices.ContainsFunc(table.Indexes, func(index event.Index) bool {
		return index.Unique && strings.EqualFold(index.Name, effect.Object)
	})
	keepsCascades := predates && !slices.ContainsFunc(table.ForeignKeys, func(key event.ForeignKey) bool {
		return cascades(key) && strings.EqualFold(key.Name, effect.Object)
	})
	switch effect.Action {
	case statement.AddUnique:
		return hasPrimaryKey
	case statement.DropIndex:
		return keepsKey
	case statement.DropForeignKey:
		return keepsCascades
	case statement.DropConstraint:
		return keepsKey && keepsCascades
	}
	return true
}
