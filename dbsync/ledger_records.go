package dbsync

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
)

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
