package mysql

import (
	"bytes"
	"cmp"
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
	if err != nil || isControl(q.Text) || txn.id.Void {
		return err
	}
	// The server rewrites CREATE TABLE … SELECT, in UTF-8 whatever the client's character set.
	generated := txn.begun && bytes.HasPrefix(q.Text, []byte("CREATE"))
	exactLiterals := true
	if q.Collation != 0 && !generated && slices.ContainsFunc(q.Text, func(c byte) bool { return c >= 0x80 }) {
		charset, err := s.connector.charsets.Of(ctx, uint64(q.Collation))
		if err != nil {
			return err
		}
		literals, err := s.connector.charsets.Of(ctx, uint64(q.LiteralCollation))
		if err != nil {
			return err
		}
		q.Text, exactLiterals = charset.Append(nil, q.Text), charset.Name == literals.Name && charset.Name != "binary"
	}
	parsed := statement.Parse(string(q.Text), string(q.Database), q.SQLMode)
	if parsed.Mentions != nil {
		return s.deliverWrite(ctx, parsed)
	}
	s.programs = nil // it may have defined one
	var renames []statement.Effect
	for _, effect := range parsed.Effects {
		if e.Flags&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0 && (effect.Action == statement.Truncate || effect.Columns != nil) {
			effect.Action, effect.Cause = statement.Change, cmp.Or(effect.Cause, "was truncated")+", or else a temporary table of its name was"
		}
		for i, column := range effect.Columns {
			if !exactLiterals && column.Default.Form == statement.Text && !isASCII(column.Default.Value) {
				effect.Columns[i].Default = statement.Default{Form: statement.Computed}
			}
		}
		if effect.Action == statement.Rename {
			renames = append(renames, effect)
		} else if err := s.deliverEffect(ctx, effect); err != nil {
			return err
		}
	}
	return s.deliverRenames(ctx, renames)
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
	name := s.resolve(effect.Name)
	if effect.Action == statement.DropDatabase {
		for _, table := range s.captured.all() {
			if s.resolve(statement.Name{Database: effect.Name.Database, Table: table.Name}) == table.TableName && err == nil {
				err = s.reportDrop(table.TableName, effect.Cause)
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
		// A table that was described after this point is the very one that is being created.
		if !known || effect.Action == statement.Create && table.asOf < s.delivery.txn.Position {
			return s.arrive(ctx, name, "was created anew")
		}
		return nil
	case statement.Truncate:
		return s.deliverTruncate(ctx, name)
	case statement.Drop:
		return s.reportDrop(name, effect.Cause)
	case statement.Alter:
		if known {
			return s.deliverAlter(ctx, table, effect)
		}
	case statement.DropConstraint:
		if !known || s.keepsCascades(name, effect.Object) {
			return nil
		}
	}
	if !known {
		return s.reportUnknown(event.SchemaChange(name, effect.Cause))
	}
	if _, err := s.refresh(ctx, name); err != nil {
		return err
	}
	return s.report(name, effect.Cause)
}

func (s *stream) deliverTruncate(ctx context.Context, name event.TableName) error {
	table, known, err := s.discover(ctx, name)
	if err != nil || !known {
		return err
	}
	truncated := s.nameOnly(name)
	if c := s.unreported.changes[name]; c != nil {
		truncated.TableName = c.Listed
	} else if m := s.maps.byName[name]; m != nil && m.layout != nil {
		truncated = m.layout.Table
	} else if table.asOf < s.delivery.txn.Position {
		truncated = table.Streamed()
	}
	return s.add(&event.Event{Op: event.OpTruncate, Table: truncated})
}

func (s *stream) deliverAlter(ctx context.Context, table description, effect statement.Effect) error {
	s.delivery.unaltered = nil
	if table.asOf <= s.delivery.before && table.Columns != nil {
		s.delivery.unaltered = table.Table
	}
	c, err := s.refresh(ctx, table.TableName)
	if err == nil {
		c.alter(effect, s.delivery.unaltered, s.delivery.before)
	}
	return err
}

// keepsCascades reports whether a constraint that the statement in hand drops is known not to cascade.
func (s *stream) keepsCascades(name event.TableName, constraint string) bool {
	table := s.delivery.unaltered
	return table != nil && table.TableName == name && !slices.ContainsFunc(table.ForeignKeys, func(key event.ForeignKey) bool {
		return cascades(key) && strings.EqualFold(key.Name, constraint)
	})
}
