package dbsync

import (
	"context"
	"database/sql"
	"fmt"
	"hash/maphash"
	"maps"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// When another table has taken a name between two looks, the source cannot tell a migration's swap or
// rebuild from a DROP and CREATE. The rows can: a successor has most of them.

// sampledRows is the most old rows that are looked for among the new.
const sampledRows = 1 << 14

// keepFormerRows saves a replaced table's rows under the name that a dropped table's get, unless
// the new copy is its successor.
func (w *swap) keepFormerRows(ctx context.Context) error {
	if !w.earlier.Replaced {
		return nil
	}
	name := w.earlier.Definition.TableName
	succeeds, err := w.hasMostRows(ctx)
	if err != nil {
		return err
	}
	if !succeeds {
		aside, err := w.freeName(ctx, w.db.Place(name))
		if err != nil {
			return err
		}
		work := &alteration{Synchronizer: w.Synchronizer, table: name, cause: "was replaced by a table with other rows"}
		if err := work.runSQL(ctx, fmt.Sprintf("CREATE TABLE %s AS SELECT * FROM %s", w.db.Table(aside), w.only())); err != nil {
			return err
		}
		work.report()
	}
	w.earlier.Replaced = false
	return w.saveRecord(ctx, w.earlier)
}

// hasMostRows reports whether the staged rows include more than half of the live ones, if there are
// any. It compares the columns that keep their name and type.
func (w *swap) hasMostRows(ctx context.Context) (bool, error) {
	var shared []string
	for _, c := range w.staged.plan.Description.Columns {
		if place := findColumn(w.there.Table, c.Name); place >= 0 && sameColumn(c, w.there.Columns[place]) {
			shared = append(shared, c.Name)
		}
	}
	if shared == nil {
		filled, err := w.holdsRows(ctx, w.earlier.Definition.TableName)
		return !filled, err
	}
	// The sample is the hashes that have none of the mask's bits.
	sample, mask, seed := map[uint64]bool{}, uint64(0), maphash.MakeSeed()
	err := w.hashRows(ctx, w.only(), shared, seed, func(hash uint64) {
		if hash&mask == 0 {
			sample[hash] = true
		}
		if len(sample) > sampledRows {
			mask = mask<<1 | 1
			maps.DeleteFunc(sample, func(hash uint64, _ bool) bool { return hash&mask != 0 })
		}
	})
	sampled := len(sample)
	if err != nil || sampled == 0 {
		return true, err
	}
	err = w.hashRows(ctx, w.stage, shared, seed, func(hash uint64) { delete(sample, hash) })
	return 2*len(sample) < sampled, err
}

func (w *swap) hashRows(ctx context.Context, table string, columns []string, seed maphash.Seed, each func(uint64)) error {
	values, into := make([]sql.RawBytes, len(columns)), make([]any, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	var hash maphash.Hash
	return classify(w.db, dialect.EachRow(ctx, w.sessions.main, func(rows *sql.Rows) error {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		hash.SetSeed(seed)
		for _, value := range values {
			maphash.WriteComparable(&hash, maphash.Bytes(seed, value))
		}
		each(hash.Sum64())
		return nil
	}, "SELECT "+w.list("", columns)+" FROM "+table))
}
