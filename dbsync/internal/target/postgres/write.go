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

func (s *session) run(ctx context.Context, statement string, a *arrays) (int, error) {
	result, err := s.ExecContext(ctx, statement, a.parameters...)
	if err != nil {
		return 0, err
	}
	rows, err := result.RowsAffected()
	return int(rows), err
}

// manyRows is where the planner begins to prefer reading a whole table to probing its index.
const manyRows = 50

// planOnlyProbes rules out the plans that read a whole table. Probing an index in key order beats
// them at any size of batch, but the planner takes the probes for random reads.
const planOnlyProbes = "SET LOCAL enable_hashjoin TO %s; SET LOCAL enable_mergejoin TO %[1]s; SET LOCAL enable_material TO %[1]s; SET LOCAL enable_seqscan TO %[1]s"

// lookUp runs statements that find rows by some columns, and returns how many they wrote. write
// makes the statement for one piece of the rows.
func (s *session) lookUp(ctx context.Context, t *target.Table, by []int, rows int, write func(a *arrays, from, to int) string) (found int, err error) {
	type piece struct {
		statement string
		*arrays
	}
	serves := func(index event.Index) bool {
		return index.Unique && index.Columns != nil && !slices.ContainsFunc(index.Columns, func(name string) bool {
			return !slices.ContainsFunc(by, func(column int) bool { return t.Columns[column].Name == name })
		})
	}
	probes := rows >= manyRows && !t.Description.Reacts && slices.ContainsFunc(t.Description.Indexes, serves)
	encode := func(buffer []byte, from, to int) ([]byte, piece) {
		a := &arrays{table: t, buffer: buffer, asOneRow: probes}
		statement := write(a, from, to)
		return a.buffer, piece{statement, a}
	}
	send := func(p piece) error {
		n, err := s.run(ctx, p.statement, p.arrays)
		found += n
		return err
	}
	if !probes {
		_, whole := encode(nil, 0, rows) // each piece might read the whole table
		err = send(whole)
		return found, err
	}
	if err := s.exec(ctx, fmt.Sprintf(planOnlyProbes, "off")); err != nil {
		return 0, err
	}
	if err := overlapped(s, rows, encode, send); err != nil {
		return 0, err // the rollback that follows undoes the settings
	}
	return found, s.exec(ctx, fmt.Sprintf(planOnlyProbes, "DEFAULT"))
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
	_, err := s.lookUp(ctx, t, t.Key, len(rows), func(a *arrays, from, to int) string {
		values, match := a.add(all(t), rows[from:to]), a.match(t.Key, rows[from:to])
		return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)",
			quote.Table(t.Name), columnList(t), strings.Join(values, ", "), a.from(), relation(t), match)
	})
	return err
}

func (s *session) Update(ctx context.Context, t *target.Table, by, set []int, olds, news []event.Row) (int, error) {
	update := func(set, unchanged []int) (int, error) {
		return s.lookUp(ctx, t, by, len(olds), func(a *arrays, from, to int) string {
			match, assignments := a.match(by, olds[from:to]), a.assign(set, news[from:to])
			if unchanged != nil {
				match += " AND " + a.match(unchanged, news[from:to])
			}
			return fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s", relation(t), assignments, a.from(), match)
		})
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
	return s.lookUp(ctx, t, by, len(rows), func(a *arrays, from, to int) string {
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
	}, fmt.Sprintf("SELECT %s FROM %s t WHERE EXISTS (SELECT FROM %s WHERE %s) LIMIT %d", columns, relation(t), a.from(), match, limit), a.parameters...)
	return found, err
}
