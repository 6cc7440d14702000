package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// relation names a table without the tables that inherit from it.
func relation(t *target.Table) string {
	if t.Description.Partitioned {
		return quote.Table(t.Name)
	}
	return "ONLY " + quote.Table(t.Name)
}

// Truncate never cascades. While checks are off, a table that others refer to is emptied by DELETE,
// which leaves them alone; while they are on, the server refuses unless they are emptied too.
func (s *session) Truncate(ctx context.Context, tables []*target.Table) error {
	var statements, truncated []string
	for _, t := range tables {
		if t.Description.Referenced && !s.server.ChecksStayOn {
			statements = append(statements, "DELETE FROM "+relation(t))
		} else {
			truncated = append(truncated, relation(t))
		}
	}
	if truncated != nil {
		// A table with checks still to run cannot be truncated.
		statements = append(statements, "SET CONSTRAINTS ALL IMMEDIATE", "TRUNCATE "+strings.Join(truncated, ", "), "SET CONSTRAINTS ALL DEFERRED")
	}
	return s.exec(ctx, strings.Join(statements, "; "))
}

func (s *session) InsertMissing(ctx context.Context, t *target.Table, rows []event.Row) error {
	_, err := s.alone(ctx, func(p *pipeline) *write {
		return p.lookUp(t, t.Key, rows, func(a *arrays, from, to int) string {
			values, match := a.add(all(t), rows[from:to]), a.match(t.Key, rows[from:to])
			return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)",
				quote.Table(t.Name), columnList(t), strings.Join(values, ", "), a.from(), relation(t), match)
		})
	})
	return err
}

// update finds only the rows that have the new values of the unchanged columns already.
func (p *pipeline) update(t *target.Table, by, set, unchanged []int, olds, news []event.Row) *write {
	return p.lookUp(t, by, news, func(a *arrays, from, to int) string {
		match, assignments := a.match(by, olds[from:to]), a.assign(set, news[from:to])
		if unchanged != nil {
			match += " AND " + a.match(unchanged, news[from:to])
		}
		return fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s", relation(t), assignments, a.from(), match)
	})
}

func (s *session) Update(ctx context.Context, t *target.Table, by, set []int, olds, news []event.Row) (int, error) {
	update := func(set, unchanged []int) (int, error) {
		return s.alone(ctx, func(p *pipeline) *write { return p.update(t, by, set, unchanged, olds, news) })
	}
	// A column that is always an identity refuses even its own value. It seldom changes.
	ordinary, identities := splitIdentities(t, set)
	if identities != nil && ordinary != nil {
		if found, err := update(ordinary, identities); err != nil || found == len(olds) {
			return found, err
		}
	}
	return s.overridingIdentities(ctx, t, identities, func() (int, error) { return update(set, nil) })
}

func splitIdentities(t *target.Table, columns []int) (ordinary, identities []int) {
	for _, column := range columns {
		if t.Columns[column].Options == postgres.AlwaysIdentity {
			identities = append(identities, column)
		} else {
			ordinary = append(ordinary, column)
		}
	}
	return ordinary, identities
}

// overridingIdentities lets one update set identity columns, unseen by other transactions.
func (s *session) overridingIdentities(ctx context.Context, t *target.Table, identities []int, update func() (int, error)) (int, error) {
	if len(identities) == 0 {
		return update()
	}
	generated := func(when string) error {
		return s.exec(ctx, "ALTER TABLE "+quote.Table(t.Name)+" "+list(identities, func(_, column int) string {
			return "ALTER " + quote.Name(t.Columns[column].Name) + " SET GENERATED " + when
		}))
	}
	if err := generated("BY DEFAULT"); err != nil {
		return 0, err
	}
	found, err := update()
	if err != nil {
		return 0, err
	}
	return found, generated("ALWAYS")
}

func (s *session) Delete(ctx context.Context, t *target.Table, by []int, rows []event.Row) (int, error) {
	return s.alone(ctx, func(p *pipeline) *write { return p.delete(t, by, rows) })
}

func (p *pipeline) delete(t *target.Table, by []int, rows []event.Row) *write {
	return p.lookUp(t, by, rows, func(a *arrays, from, to int) string {
		match := a.match(by, rows[from:to])
		return fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s", relation(t), a.from(), match)
	})
}

func (s *session) Select(ctx context.Context, t *target.Table, by, wanted []int, rows []event.Row, limit int) (found []event.Row, err error) {
	a := &arrays{table: t}
	match := a.match(by, rows)
	texts, destinations := make([]sql.NullString, len(wanted)), make([]any, len(wanted))
	columns := list(wanted, func(i, column int) string {
		destinations[i] = &texts[i]
		name := "t." + quote.Name(t.Columns[column].Name)
		if t.Columns[column].Type.Kind == event.KindBytes {
			return name
		}
		// format gives a type's own output, which a cast to text does not always.
		return fmt.Sprintf("CASE WHEN pg_catalog.num_nulls(%s) = 0 THEN pg_catalog.format('%%s', %[1]s) END", name)
	})
	err = dialect.EachRow(ctx, s, func(result *sql.Rows) error {
		err := result.Scan(destinations...)
		var row event.Row
		for column := range t.Columns {
			switch i := slices.Index(wanted, column); {
			case i < 0:
				row = row.AppendHeader(event.Absent, 0)
			case texts[i].Valid:
				row = row.AppendString(event.Plain, texts[i].String)
			default:
				row = row.AppendHeader(event.Null, 0)
			}
		}
		found = append(found, row)
		return err
	}, fmt.Sprintf("SELECT %s FROM %s t WHERE EXISTS (SELECT FROM %s WHERE %s) LIMIT %d", columns, relation(t), a.from(), match, limit), a.arguments()...)
	return found, err
}
