package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// change is a difference between the ledger and the catalog that no row event describes.
type change struct {
	Table event.TableName `json:"table"`
	Cause string          `json:"cause"`
}

// interruption says why the capture of a table had a break, or returns "".
func (v *survey) interruption(was, now *table) string {
	oid := was.Members[0].OID
	name, exists := v.names[oid]
	switch {
	case !exists && now != nil:
		return "was dropped and created again"
	case !exists:
		return "was dropped"
	case name != was.TableName:
		return fmt.Sprintf("was renamed to %q", name)
	case v.unfit[name] != nil:
		return "can no longer be captured: it " + v.unfit[name].Error()
	case now == nil:
		return "can no longer be captured: it became a partition or part of an extension, or it has an unlogged or foreign part"
	case v.publication.altered:
		return "was in a publication whose options were changed"
	}
	for _, m := range was.Members {
		if m.Entry != 0 && m.Entry != v.publication.entries[m.OID] && now.member(m.OID) != nil {
			return "was removed from the publication"
		}
	}
	return ""
}

// alteration says how a table that was captured throughout has changed, or returns "".
func alteration(ctx context.Context, conn *pg.Conn, was, now *table) (string, error) {
	if cause := columnChange(was, now); cause != "" {
		return cause, nil
	}
	if !slices.Equal(was.Key, now.Key) {
		return "had its key changed", nil
	}
	for _, m := range was.Members {
		if current := now.member(m.OID); current == nil || current.Link != m.Link {
			return "had a partition detached or dropped", nil
		}
	}
	for _, m := range now.Members {
		var (
			cause string
			err   error
		)
		if old := was.member(m.OID); old == nil {
			cause, err = missedRows(ctx, conn, now, m)
		} else if old.File != m.File {
			cause, err = rewrite(ctx, conn, was, now, m)
		}
		if cause != "" || err != nil {
			return cause, err
		}
	}
	return "", nil
}

func columnChange(was, now *table) string {
	for i, old := range was.Columns {
		if i >= len(now.Columns) || now.Columns[i].Number != old.Number {
			return fmt.Sprintf("had column %q dropped", old.Name)
		}
		current := now.Columns[i]
		switch {
		case current.Name != old.Name:
			return fmt.Sprintf("had column %q renamed to %q", old.Name, current.Name)
		case current.Type != old.Type || current.Modifier != old.Modifier:
			return fmt.Sprintf("had the type of column %q changed", old.Name)
		case current.Generated != old.Generated:
			return fmt.Sprintf("had the expression of column %q changed", old.Name)
		}
		for oid, label := range old.Labels {
			if current.Labels[oid] != label {
				return fmt.Sprintf("had the label %q of column %q renamed", label, old.Name)
			}
		}
	}
	if len(now.Columns) > len(was.Columns) {
		return fmt.Sprintf("had column %q added", now.Columns[len(was.Columns)].Name)
	}
	return ""
}

// missedRows reports a new partition that may hold rows from before it was published.
func missedRows(ctx context.Context, conn *pg.Conn, t *table, m *member) (string, error) {
	name := pg.Quoter.Table(m.name)
	cause := fmt.Sprintf("had partition %q attached with rows", m.name)
	if m.Entry != 0 {
		// It is being published only now, so those who are writing to it must finish first.
		if _, err := conn.ExecContext(ctx, "LOCK TABLE "+name+" IN SHARE MODE"); err != nil {
			return "", err
		}
		cause = fmt.Sprintf("has no primary key, and its new partition %q held rows before it could be published", m.name)
	} else if !m.attached {
		return "", nil
	}
	return causeIf(ctx, conn, cause, fmt.Sprintf("SELECT FROM %s WHERE tableoid = ANY (ARRAY(SELECT relid FROM pg_partition_tree(%d)))",
		readableName(t, m), m.OID))
}

// rewrite tells ALTER COLUMN … TYPE … USING from what merely moves or removes rows, given that a
// member has a new file. Only the former writes the column's row in the catalog, and it makes any
// default anew. Where a new default or the like explains that write, the rows decide: a rewrite
// that computes them stamps them with its own transaction.
func rewrite(ctx context.Context, conn *pg.Conn, was, now *table, m *member) (string, error) {
	for i, c := range now.Columns {
		old := was.Columns[i]
		if c.Written == old.Written || c.Default != 0 && c.Default == old.Default {
			continue
		}
		cause := fmt.Sprintf("was rewritten by a change to column %q", c.Name)
		if c.Traits == old.Traits {
			return cause, nil
		}
		cause, err := causeIf(ctx, conn, cause, fmt.Sprintf(
			"SELECT FROM (SELECT xmin FROM %s WHERE tableoid = %d LIMIT 1000) sample WHERE xmin = '%d' OR xmin = '%d'",
			readableName(now, m), m.OID, m.written, c.Written))
		if cause != "" || err != nil {
			return cause, err
		}
	}
	return "", nil
}

// readableName names the member, or the whole table where this user may read only that.
func readableName(t *table, m *member) string {
	if m.readable {
		return pg.Quoter.Table(m.name)
	}
	return pg.Quoter.Table(t.TableName)
}

func causeIf(ctx context.Context, conn *pg.Conn, cause, query string) (string, error) {
	var found bool
	if err := conn.QueryRowContext(ctx, "SELECT EXISTS ("+query+")").Scan(&found); !found {
		return "", err
	}
	return cause, nil
}
