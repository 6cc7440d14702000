package dbsync

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// opposite is what streams from the target have to do with one of the source's tables.
type opposite struct {
	// record is theirs, or nil if they do not write the table.
	*record
	// table is as the source has it now, if they write it.
	table *event.Table
}

// shaped reports whether the last change to the table was theirs.
func (o opposite) shaped() bool {
	return o.record != nil && o.table != nil && !o.Dropped && (o.Form == "" || o.Form == formOf(o.table))
}

// opposites asks the source about tables. It returns nil if no stream from the target writes there.
func (s *Synchronizer) opposites(ctx context.Context, names ...event.TableName) (found map[event.TableName]opposite, _ error) {
	err := s.visitSource(ctx, func(source sourceSession) error {
		records, err := s.oppositeRecords(ctx, source)
		if err != nil || records == nil {
			return err
		}
		written := slices.DeleteFunc(slices.Clone(names), func(name event.TableName) bool { return records[name] == nil })
		described, err := source.Describe(ctx, written)
		found = map[event.TableName]opposite{}
		for _, name := range written {
			o := opposite{record: records[name]}
			if described[name] != nil {
				o.table = described[name].Table
			}
			found[name] = o
		}
		return err
	})
	if err != nil && (s.noRows || s.compass.feeds()) {
		return nil, fmt.Errorf("asking the source which of its tables the target feeds: %w", err)
	}
	return found, nil // nothing speaks of a loop, and the queue drains without the source
}

// oppositeRecords returns those of streams from the target, by the tables' names on the source.
func (s *Synchronizer) oppositeRecords(ctx context.Context, source sourceSession) (records map[event.TableName]*record, _ error) {
	theirs := ledger{db: source.db}
	exists, err := theirs.exists(ctx, source)
	if err != nil || !exists {
		return nil, err
	}
	err = dialect.EachRow(ctx, source, func(rows *sql.Rows) error {
		var stream string
		var originsText, recordText []byte
		var o origins
		var r record
		if err := rows.Scan(&stream, &originsText, &recordText); err != nil {
			return err
		}
		if json.Unmarshal(originsText, &o) != nil || !s.compass.cameFromTarget(stream, o) {
			return nil
		}
		if records == nil {
			records = map[event.TableName]*record{}
		}
		if json.Unmarshal(recordText, &r) == nil && r.Definition != nil {
			if place := source.db.Place(r.Definition.TableName); records[place] == nil || r.Form == "" {
				records[place] = &r
			}
		}
		return nil
	}, fmt.Sprintf("SELECT stream, origins, record FROM %s c LEFT JOIN %s r ON r.owner = c.owner", theirs.checkpoints(), theirs.records()))
	if err = classify(source.db, err); failed(err, target.Refused) {
		return nil, nil // they are another user's
	}
	return records, err
}

// cameFromTarget reports whether the target is the source of a stream, or lies upstream of that.
func (c *compass) cameFromTarget(stream string, theirs origins) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(append(theirs.Upstream, event.Hop{Stream: event.HopName(stream), Source: theirs.Source}), c.leftTarget)
}

// feeds reports whether the target is known to be a source.
func (c *compass) feeds() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.Outgoing) > 0
}
