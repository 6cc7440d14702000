package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// slotStatus is a slot, and the end of the flushed log.
type slotStatus struct {
	exists, lost bool
	// Decoding reads the log from restart, and sends the transactions after confirmed.
	restart, confirmed, head event.Position
	// replicated is how far the standbys in synchronized_standby_slots have the log, or else head.
	replicated event.Position
	// guarded is set if there are such standbys.
	guarded  bool
	readOnly bool // of the server
}

func statusOf(ctx context.Context, conn *pg.Conn, name string) (*slotStatus, error) {
	var slot slotStatus
	return &slot, conn.QueryRowContext(ctx, `
		SELECT slot_name IS NOT NULL,
			coalesce(wal_status = 'lost' OR plugin <> 'pgoutput' OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL, false),
			coalesce(restart_lsn - '0/0', 0), coalesce(confirmed_flush_lsn - '0/0', 0), head,
			least(replicated, head), replicated IS NOT NULL, current_setting('transaction_read_only')::bool
		FROM (SELECT pg_current_wal_flush_lsn() - '0/0', (`+standbysQuery+`)) log(head, replicated)
		LEFT JOIN pg_replication_slots s ON slot_name = $1 AND database = current_database()`,
		name).Scan(&slot.exists, &slot.lost, &slot.restart, &slot.confirmed, &slot.head, &slot.replicated, &slot.guarded, &slot.readOnly)
}

// readSlot looks at the stream's slot, and remembers what it saw.
func (s *session) readSlot(ctx context.Context, conn *pg.Conn) (*slotStatus, error) {
	slot, err := statusOf(ctx, conn, s.name)
	if err == nil && slot.restart != 0 {
		s.slot.Store(slot)
		s.retained.Store(max(int64(slot.head-slot.restart), 0))
	}
	return slot, err
}

// checkSlot proves that the slot still holds all that follows the position. The server itself
// would skip ahead without a word.
func (s *session) checkSlot(ctx context.Context, conn *pg.Conn, position event.Position) error {
	slot, err := s.readSlot(ctx, conn)
	switch {
	case err != nil:
		return err
	case !slot.exists:
		return gap("replication slot %s is not on the source: it was dropped, or lost in a failover "+
			"(it survives one from PostgreSQL 17 on, if the standby has sync_replication_slots = on)", s.name)
	case slot.lost:
		return gap("the source has invalidated replication slot %s, as it does when a slot falls more than max_slot_wal_keep_size behind", s.name)
	case slot.confirmed > position:
		return gap("replication slot %s is at %s, past the saved position %s: it was recreated or advanced, or this data directory is an old copy",
			s.name, lsn(slot.confirmed), lsn(position))
	}
	return nil
}

// temporaryName is for a slot that ends with its connection.
func (c *Connector) temporaryName(purpose string) string {
	return c.name + "_" + purpose + "_" + strings.ToLower(rand.Text()[:8])
}

// createSlot returns once the transactions that were open have ended. A temporary slot exports
// its snapshot; any other is one that standbys may keep a copy of.
func (c *Connector) createSlot(ctx context.Context, sender *pgconn.PgConn, name string, temporary bool) (pglogrepl.CreateReplicationSlotResult, error) {
	const openTransactions = "see SELECT * FROM pg_stat_activity WHERE backend_xid IS NOT NULL; and pg_prepared_xacts"
	notice := time.AfterFunc(3*time.Second, func() {
		c.log.Info("waiting for older transactions on the source to end; " + openTransactions)
	})
	defer notice.Stop()
	options := "LOGICAL pgoutput NOEXPORT_SNAPSHOT"
	if temporary {
		options = "TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"
	} else if pg.Version(sender) >= 17 {
		options = "LOGICAL pgoutput (SNAPSHOT 'nothing', FAILOVER)"
	}
	slot, err := pglogrepl.ParseCreateReplicationSlot(sender.Exec(ctx, "CREATE_REPLICATION_SLOT "+name+" "+options))
	switch pg.Code(err) {
	case lockNotAvailable:
		err = fmt.Errorf("an older transaction on the source did not end in time: commit it or roll it back; %s", openTransactions)
	case noFreeSlot:
		err = connection.Rejected(fmt.Errorf("%w: drop an unused one, or raise max_replication_slots and restart the server", err))
	}
	return slot, err
}

func (c *Connector) dropSlot(ctx context.Context, conn *pg.Conn) error {
	_, err := conn.ExecContext(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database()`, c.name)
	return err
}
