package sqlite

import (
	"context"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// The change table is a log of entries. Its columns are:
//
//	seq      the change number; the newest row is never deleted, so that none comes twice
//	op       what the entry is
//	at       when it was written, as a Julian day
//	tbl      the layout under which it was written
//	link     joins an intent and its outcome; set on a rival that was displaced
//	fate     on an intent with other changes inside it: what they left of its new row
//	v0, v1…  values, with no affinity; more than fit go on in rows of opMore
//
// A BEFORE trigger writes an intent, and after it the rivals: rows that REPLACE would delete
// without firing a trigger. The AFTER trigger writes the outcome. An intent that never gets one
// was ignored, failed, or became an upsert's update.
type op int64

const (
	opMore op = iota
	opWillInsert
	opWillUpdate // holds the old row
	opWillDelete // holds the old row
	opRival
	opOutcome      // holds the new row, if any
	opMarker       // ends an event transaction
	opSchemaChange // holds a table's name, a cause, an alteration and the id of the layout before it
	opInstall      // lends its number to a layout
	opSkipBegin    // starts the changes that an application has marked, and is linked to their end
	opSkipEnd
	opRefill // holds a row that was written before the triggers knew of its new columns
)

// fate is what became of a new row before the AFTER trigger ran.
type fate int64

const (
	fateGone fate = iota
	fateChanged
	fateIntact
)

const (
	// formatVersion covers the tables on the source and the checkpoint's state.
	formatVersion = 1
	// width is the number of values in one row of the change table.
	width = 24
	// noteWidth is the most values in one of the connector's own entries.
	noteWidth = 4
	now       = "julianday('now')"
)

// names holds the quoted names of a stream's tables, and the unquoted start of all its names.
type names struct{ prefix, changes, layouts, state string }

func namesOf(stream string) names {
	prefix := event.OwnPrefix + stream + "_"
	return names{prefix, quote.Name(prefix + "changes"), quote.Name(prefix + "layouts"), quote.Name(prefix + "state")}
}

// valueColumns lists the first value columns, each after a comma.
func valueColumns(count int) string {
	var list strings.Builder
	for i := range count {
		fmt.Fprintf(&list, ", v%d", i)
	}
	return list.String()
}

// entry is one record of the change table, with the values of all its rows.
type entry struct {
	seq, table, link int64
	op               op
	fate             fate
	values           event.Row
}

// eachEntry reads the rows in (after, through], none of which has more than so many values. An entry
// is valid until handle returns.
func (c *Connector) eachEntry(ctx context.Context, conn *sqlite.Conn, after, through int64, values int, handle func(*entry) error) error {
	var whole entry
	err := conn.Each(ctx, func(row event.Row) (err error) {
		var head [5]int64
		for i := range head {
			head[i], row = sqlite.NextInteger(row)
		}
		if op(head[1]) == opMore {
			whole.values = append(whole.values, row...)
			return nil
		}
		if whole.seq != 0 {
			err = handle(&whole)
		}
		whole = entry{seq: head[0], op: op(head[1]), table: head[2], link: head[3], fate: fate(head[4]), values: append(whole.values[:0], row...)}
		return err
	}, "SELECT seq, op, tbl, link, fate"+valueColumns(min(values, width))+" FROM "+c.names.changes+" WHERE seq > ? AND seq <= ? ORDER BY seq",
		sqlite.Integer(after), sqlite.Integer(through))
	if err != nil || whole.seq == 0 {
		return err
	}
	return handle(&whole)
}

// note adds one of the connector's own entries, and returns its number.
func (c *Connector) note(ctx context.Context, conn *sqlite.Conn, kind op, values ...any) (int64, error) {
	return number(ctx, conn, fmt.Sprintf("INSERT INTO %s (op, at%s) VALUES (%d, %s%s) RETURNING seq",
		c.names.changes, valueColumns(len(values)), kind, now, strings.Repeat(", ?", len(values))), values...)
}

func (c *Connector) head(ctx context.Context, conn *sqlite.Conn) (int64, error) {
	return number(ctx, conn, "SELECT ifnull(max(seq), 0) FROM "+c.names.changes)
}

func (c *Connector) oldest(ctx context.Context, conn *sqlite.Conn) (int64, error) {
	return number(ctx, conn, "SELECT ifnull(min(seq), 0) FROM "+c.names.changes)
}

// nextMarker returns the first marker after a change, or else the head.
func (c *Connector) nextMarker(ctx context.Context, conn *sqlite.Conn, after int64) (seq int64, marked bool, err error) {
	err = conn.QueryRowContext(ctx, fmt.Sprintf(`SELECT coalesce(min(seq), (SELECT max(seq) FROM %s), 0), count(*) > 0
		FROM (SELECT seq FROM %[1]s WHERE seq > ? AND op = %d ORDER BY seq LIMIT 1)`, c.names.changes, opMarker), after).Scan(&seq, &marked)
	return seq, marked, err
}
