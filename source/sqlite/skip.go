package sqlite

import (
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

// The change table does not show where a transaction ends. So an application marks one by inserting
// a row into a table that all streams share, and deleting it again. That row breaks a deferred
// foreign key, so it can never be committed, and no other transaction can come between the two.
const skipTableSQL = `CREATE TABLE IF NOT EXISTS ` + source.SkipMark + ` (
	id INT PRIMARY KEY DEFAULT 1,
	uncommittable INT NOT NULL DEFAULT 0 REFERENCES ` + source.SkipMark + ` ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
	trail TEXT,
	CHECK (id = 1 AND uncommittable = 0 OR id < 0)
) WITHOUT ROWID`

// The first trigger tries a cascade, to see that the connection enforces foreign keys.
const skipTriggersSQL = `
CREATE TRIGGER %[1]s AFTER INSERT ON %[3]s WHEN NEW.id = 1 BEGIN
	INSERT INTO %[3]s VALUES (-1, -1, NULL);
	INSERT INTO %[3]s VALUES (-2, -1, NULL);
	DELETE FROM %[3]s WHERE id = -1;
	SELECT RAISE(ABORT, 'sqlsync can skip a transaction only if its connection has run PRAGMA foreign_keys = ON') FROM %[3]s WHERE id = -2;
	INSERT INTO %[4]s (op, at) VALUES (%[5]d, %[7]s);
END;
CREATE TRIGGER %[2]s AFTER DELETE ON %[3]s WHEN OLD.id = 1 BEGIN
	INSERT INTO %[4]s (op, at) VALUES (%[6]d, %[7]s);
	UPDATE %[4]s SET link = last_insert_rowid() WHERE link IS NULL AND seq = (SELECT seq FROM %[4]s WHERE op = %[5]d ORDER BY seq DESC LIMIT 1);
END`

// A DBSynchronizer inserts and deletes a row at each end of its transaction, the second with its trail.
// Both become markers, so that the transaction arrives apart from the application's.
const trailTriggerSQL = `
CREATE TRIGGER %[1]s AFTER INSERT ON %[2]s WHEN NEW.trail IS NOT NULL BEGIN
	INSERT INTO %[3]s (op, at, v0) VALUES (%[4]d, %[5]s, NEW.trail);
END`

// trailAt returns the trail of the event transaction that ends with a change.
func (p *poller) trailAt(ctx context.Context, seq int64) (event.Trail, error) {
	var mark string
	err := p.conn.QueryRowContext(ctx, fmt.Sprintf("SELECT ifnull(max(v0), '') FROM %s WHERE seq = ? AND op = %d", p.names.changes, opMarker), seq).Scan(&mark)
	return event.ParseTrail(mark), err
}

func (c *Connector) offerSkipping(ctx context.Context, conn *sqlite.Conn) error {
	_, err := conn.ExecContext(ctx, skipTableSQL+";"+fmt.Sprintf(skipTriggersSQL,
		quote.Name(c.names.prefix+"skip_begin"), quote.Name(c.names.prefix+"skip_end"), source.SkipMark, c.names.changes, opSkipBegin, opSkipEnd, now)+";"+
		fmt.Sprintf(trailTriggerSQL, quote.Name(c.names.prefix+"skip_trail"), source.SkipMark, c.names.changes, opMarker, now))
	return err
}
