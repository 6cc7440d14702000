package dbsync

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// phase is how far a table's copy has come.
type phase string

const (
	loading phase = "loading"
	copied  phase = "copied" // all but its foreign keys
	ready   phase = "ready"
)

// record is what the target remembers of a table.
type record struct {
	// Definition is the source's, as of the copy.
	Definition *event.Table   `json:"definition"`
	Snapshot   event.Position `json:"snapshot"`
	Phase      phase          `json:"phase"`
	// Proof goes with Snapshot.
	Proof string `json:"proof,omitempty"`
	// Created is set if sqlsync made the table, and so owes it indexes and foreign keys.
	Created bool `json:"created,omitempty"`
	// Keep is set if the table had rows of its own, which the copy leaves.
	Keep bool `json:"keep,omitempty"`
	// Written is set once the table has held rows since its copy began.
	Written bool `json:"written,omitempty"`
	// View stands for the table's options at the time of the copy.
	View string `json:"view,omitempty"`
	// NoRows is set if the copy brought no rows, so that the table holds only what has changed since.
	NoRows bool `json:"no_rows,omitempty"`
	// Voided is set if the copy was given up on purpose, and Truncated if its rows must not stay.
	Voided    bool `json:"voided,omitempty"`
	Truncated bool `json:"truncated,omitempty"`
	// Birth is that of the target table's stamp, when it was last seen.
	Birth string `json:"birth,omitempty"`
	history
	copying
}

// recordBytes is the size at which a statement takes no further record.
const recordBytes = 256 << 10

func recordsOf(tables []*table) []record {
	records := make([]record, len(tables))
	for i, t := range tables {
		records[i] = t.record
	}
	return records
}

// save stores the records of distinct tables, many with each statement.
func (l *ledger) save(ctx context.Context, session target.Session, records ...record) error {
	for len(records) > 0 {
		var ids, rows []string
		for size := 0; len(records) > 0 && size < recordBytes; records = records[1:] {
			text, err := json.Marshal(records[0])
			if err != nil {
				return err
			}
			id := l.id(records[0].Definition.TableName)
			ids, size = append(ids, id), size+len(text)
			rows = append(rows, fmt.Sprintf("(%s, %s, %s)", l.db.Literal(l.owner), id, l.db.Literal(string(text))))
		}
		if _, err := l.exec(ctx, session, "DELETE FROM "+l.records()+l.mine()+" AND id IN ("+strings.Join(ids, ", ")+")"); err != nil {
			return err
		}
		if _, err := l.exec(ctx, session, "INSERT INTO "+l.records()+" (owner, id, record) VALUES "+strings.Join(rows, ", ")); err != nil {
			return err
		}
	}
	return nil
}

// readRecords reads those of the given tables, or all.
func (l *ledger) readRecords(ctx context.Context, session target.Session, only ...event.TableName) ([]record, error) {
	query := "SELECT record FROM " + l.records() + l.mine()
	if len(only) > 0 {
		ids := make([]string, len(only))
		for i, name := range only {
			ids[i] = l.id(name)
		}
		query += " AND id IN (" + strings.Join(ids, ", ") + ")"
	}
	var texts [][]byte
	err := dialect.EachRow(ctx, session, func(rows *sql.Rows) error {
		texts = append(texts, nil)
		return rows.Scan(&texts[len(texts)-1])
	}, query)
	if err != nil {
		return nil, classify(l.db, err)
	}
	records := make([]record, len(texts))
	for i, text := range texts {
		if err := json.Unmarshal(text, &records[i]); err != nil || records[i].Definition == nil {
			return nil, fmt.Errorf("a row of %s on the target is damaged: delete it, and drop the table that it describes", recordsTable)
		}
	}
	return records, nil
}

func (l *ledger) id(table event.TableName) string {
	return l.db.Literal(digest(table.Schema + "\x00" + table.Name))
}

func (l *ledger) forget(ctx context.Context, session target.Session, table event.TableName) error {
	_, err := l.exec(ctx, session, "DELETE FROM "+l.records()+l.mine()+" AND id = "+l.id(table))
	return err
}

// evict removes other listeners' records of a table. One that is started again then refuses the
// table, instead of applying its backlog to rows that already hold it.
func (l *ledger) evict(ctx context.Context, session target.Session, table event.TableName) error {
	// They are looked up first, because MySQL's DELETE would wait for every row that it passes.
	var owners []string
	err := dialect.EachRow(ctx, session, func(rows *sql.Rows) error {
		owners = append(owners, "")
		return rows.Scan(&owners[len(owners)-1])
	}, "SELECT owner FROM "+l.records()+" WHERE id = "+l.id(table)+" AND owner <> "+l.db.Literal(l.owner))
	err = classify(l.db, err)
	for i := 0; i < len(owners) && err == nil; i++ {
		err = (&ledger{db: l.db, owner: owners[i]}).forget(ctx, session, table)
	}
	return err
}
