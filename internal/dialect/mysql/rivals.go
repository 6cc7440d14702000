package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Every session holds one of its owner's named locks, the slots. Anyone may ask which session holds
// a lock, and a user may end their own sessions, so finding rivals takes no privilege.
const (
	slotCount       = 128
	rivalPatience   = 30 * time.Second
	rivalPoll       = 20 * time.Millisecond
	errNoSuchThread = 1094
)

// slotNames returns literals. Lock names are short, and shared by all of a server's databases.
func slotNames(owner, database string) []string {
	names := make([]string, slotCount)
	for i := range names {
		names[i] = Quoter.Literal(fmt.Sprintf("sqlsync_%s_%08x_%d", owner, crc32.ChecksumIEEE([]byte(database)), i))
	}
	return names
}

// RivalError says that an owner's earlier sessions are in the way.
type RivalError string

func (e RivalError) Error() string { return string(e) }

// TakeSlot makes the session one of an owner's, whose name has at most 32 bytes. The queries
// ahead share its round trip.
func (c *Conn) TakeSlot(ctx context.Context, owner string, ahead ...Query) error {
	c.slots = slotNames(owner, c.Database)
	var taken bool
	query := "SELECT CASE WHEN GET_LOCK(" + strings.Join(c.slots, ", 0) THEN 1 WHEN GET_LOCK(") + ", 0) THEN 1 ELSE 0 END"
	if _, err := c.Ask(ctx, append(ahead, Query{SQL: query, Scan: Into(&taken)})...); err != nil || taken {
		return err
	}
	return RivalError(fmt.Sprintf(
		"the target still has %d connections of this listener; find them with SHOW PROCESSLIST and end them with KILL", slotCount))
}

// EndRivals ends the owner's other sessions, and returns once they have rolled back. It leaves
// alone those that begin meanwhile.
func (c *Conn) EndRivals(ctx context.Context) error {
	rivals, err := c.otherHolders(ctx, "TRUE")
	if err != nil || len(rivals) == 0 {
		return err
	}
	for _, id := range rivals {
		if _, err := c.ExecContext(ctx, "KILL CONNECTION "+id); err != nil && ErrorNumber(err) != errNoSuchThread {
			return fmt.Errorf("end this listener's earlier connection: %w; run KILL %s on the target", err, id)
		}
	}
	for deadline := time.Now().Add(rivalPatience); time.Now().Before(deadline); {
		rivals, err = c.otherHolders(ctx, "id IN ("+strings.Join(rivals, ", ")+")")
		if err != nil || len(rivals) == 0 {
			return err
		}
		if err := connection.Sleep(ctx, rivalPoll); err != nil {
			return err
		}
	}
	return RivalError("this listener's earlier connection " + rivals[0] + " is still rolling back; wait for it to end")
}

func (c *Conn) otherHolders(ctx context.Context, condition string) (ids []string, err error) {
	err = dialect.EachRow(ctx, c, func(rows *sql.Rows) error {
		// MySQL asks about a lock once for the condition and once for the result, by when it may be free.
		var id sql.NullString
		err := rows.Scan(&id)
		if id.Valid {
			ids = append(ids, id.String)
		}
		return err
	}, "SELECT id FROM (SELECT IS_USED_LOCK("+strings.Join(c.slots, ") AS id UNION SELECT IS_USED_LOCK(")+
		")) AS holders WHERE id <> CONNECTION_ID() AND "+condition)
	return ids, err
}

// HasSessions reports whether any session holds one of an owner's slots.
func (c *Conn) HasSessions(ctx context.Context, owner string) (connected bool, err error) {
	holders := "IS_USED_LOCK(" + strings.Join(slotNames(owner, c.Database), "), IS_USED_LOCK(") + ")"
	err = c.QueryRowContext(ctx, "SELECT COALESCE("+holders+") IS NOT NULL").Scan(&connected)
	return connected, err
}
