package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// A last column that is dropped and added again leaves the schema just as it was. But each statement
// raises the schema's version, so that is possible only if two are left unexplained. Then the rows decide.

// census counts what a version of the schema holds.
type census struct {
	Version int64 `json:"version"`
	Tables  int64 `json:"tables"`
	// Others counts the indexes, triggers and views, each of which takes a statement to make.
	Others int64 `json:"others"`
}

func takeCensus(ctx context.Context, conn *sqlite.Conn) (now census, err error) {
	if now.Version, err = conn.SchemaVersion(ctx); err != nil {
		return now, err
	}
	tables, _, err := sqlite.ListTables(ctx, conn)
	if now.Tables = int64(len(tables)); err == nil {
		now.Others, err = number(ctx, conn, `SELECT count(*) FROM sqlite_master WHERE type <> 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`)
	}
	return now, err
}

func (c *Connector) savedCensus(ctx context.Context, conn *sqlite.Conn) (saved census, err error) {
	var text []byte
	if err = conn.QueryRowContext(ctx, "SELECT ifnull(max(census), '{}') FROM "+c.names.state).Scan(&text); err == nil {
		err = json.Unmarshal(text, &saved)
	}
	return saved, err
}

func (c *Connector) saveCensus(ctx context.Context, conn *sqlite.Conn, now census) error {
	text, _ := json.Marshal(now) // it holds only numbers
	_, err := conn.ExecContext(ctx, "UPDATE "+c.names.state+" SET census = ?1 WHERE census IS NOT ?1", string(text))
	return err
}

// unexplained is the most statements since the triggers were last fitted that have left no trace.
func (p *plan) unexplained() int64 {
	if p.census.Version < p.fitted.Version {
		return p.fitted.Version
	}
	var steps, rebuilt int64
	for _, r := range p.tables {
		switch a := r.report; {
		case a == nil:
		case a.Definition != nil:
			if steps += int64(len(a.Added) + len(a.Renamed) + len(a.Removed)); r.newName() != "" {
				steps++
			}
		case r.next != nil && len(r.triggers) == 0:
			rebuilt += 2
		}
	}
	tables := p.census.Tables - p.fitted.Tables
	return p.census.Version - p.fitted.Version - steps - max(tables, -tables, rebuilt) - max(p.census.Others-p.fitted.Others, 0)
}

// suspect doubts the tables whose last column may not be the one that it seems.
func (c *Connector) suspect(ctx context.Context, conn *sqlite.Conn, p *plan) error {
	if p.untraced = p.unexplained(); p.untraced < 2 {
		return nil
	}
	for _, r := range p.tables {
		if r.layout == nil || r.broken || r.doubted {
			continue
		}
		if !r.sameExpressions() {
			r.doubt("may have had a generated column dropped and added again")
			continue
		}
		stored := slices.DeleteFunc(slices.Clone(r.keptColumns()), func(c event.Column) bool { return c.Generated != "" })
		if len(stored) == 0 || !looksAdded(r.next, stored[len(stored)-1].Name) {
			continue
		}
		last := stored[len(stored)-1]
		if old, err := c.showsAge(ctx, conn, p, r, last); err != nil {
			return err
		} else if !old {
			r.doubt(fmt.Sprintf("may have had its column %q dropped and added again", last.Name))
		}
	}
	return nil
}

// looksAdded reports whether a column could be the work of ADD COLUMN, which puts a comma and one
// space before it.
func looksAdded(d *sqlite.Definition, name string) bool {
	if slices.Contains(d.Key, d.ColumnIndex(name)) {
		return false
	}
	return strings.ContainsAny(name, "\"'`") || regexp.MustCompile(", [\"'`[]?"+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))).MatchString(d.Statement)
}

// showsAge reports whether a column is known to be older than the changes that have not been read.
// One that was added since has its default in all the rows that those do not touch.
func (c *Connector) showsAge(ctx context.Context, conn *sqlite.Conn, p *plan, r *refit, column event.Column) (old bool, err error) {
	name, table, written := "t."+quote.Name(column.Name), quote.Name(r.next.Name)+" AS t", c.writtenRows(p, r)
	untouched := "FROM " + table + " WHERE NOT " + r.isAmong(written)
	differs := "(SELECT count(*) FROM (SELECT DISTINCT " + name + " COLLATE BINARY " + untouched + " LIMIT 2)) = 2"
	if column.Default == "" {
		differs = "EXISTS (SELECT 1 " + untouched + " AND " + name + " IS NOT NULL)"
	}
	err = conn.QueryRowContext(ctx, fmt.Sprintf("SELECT CASE WHEN EXISTS (%s) THEN %t AND %s ELSE NOT EXISTS (SELECT 1 FROM %s) OR %[3]s END",
		written, r.keepsLocators(), differs, table)).Scan(&old)
	return old, err
}
