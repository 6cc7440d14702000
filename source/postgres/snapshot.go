package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/event"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

const snapshotTries = 5

var errOvertaken = errors.New("tables were altered or truncated each time that a snapshot was taken: try again when the source's migration has ended")

// With row security off, a policy that would hide rows gives an error.
var readerSettings = []pg.Setting{
	{Name: "lock_timeout", Value: "10s"},
	{Name: "row_security", Value: "off"},
	{Name: "synchronize_seqscans", Value: "off"},
	{Name: "jit", Value: "off"},
	{Name: "max_parallel_workers_per_gather", Value: "0"},
}

// snapshot implements source.Snapshot.
type snapshot struct {
	connector *Connector
	position  event.Position
	state     []byte
	// anchor keeps the snapshot and the tables' locks until Close.
	anchor *pg.Conn
	name   string // under which anchor exports it
	tables []*event.Table
	// known holds the tables as the stream has them.
	known map[event.TableName]*table
	parts map[event.TableName][]string // what follows FROM
	// heaps has the tables that are read heap by heap.
	heaps   map[event.TableName][]heap
	horizon spanOrigin
	// readers holds one for each that is not in use; nil stands for one that is not open yet.
	readers chan *pgconn.PgConn
}

// Snapshot implements source.Database.
func (c *Connector) Snapshot(ctx context.Context, tables []event.TableName) (source.Snapshot, error) {
	for tries := 1; ; tries++ {
		anchor, err := c.server.Connect(ctx, c.label+"snapshot")
		if err != nil {
			return nil, err
		}
		v := &snapshot{connector: c, anchor: anchor, parts: map[event.TableName][]string{}, readers: make(chan *pgconn.PgConn, source.Readers)}
		for range source.Readers {
			v.readers <- nil
		}
		if err = v.open(ctx, tables); err == nil {
			return v, nil
		}
		anchor.Close()
		if pg.Code(err) == undefinedTable {
			err = errOvertaken
		}
		if !errors.Is(err, errOvertaken) || tries == snapshotTries {
			return nil, err
		}
	}
}

// beginSQL starts a reader's transaction, in an exported snapshot if one is named.
func beginSQL(version int, exported string) string {
	statements := beginReading
	if exported != "" {
		statements += "SET TRANSACTION SNAPSHOT " + pg.Quoter.Literal(exported) + ";"
	}
	return statements + pg.SetLocal(append(pg.Settings(version), readerSettings...)...)
}

func (v *snapshot) open(ctx context.Context, names []event.TableName) (err error) {
	if v.connector.copyOnly {
		err = v.beginNow(ctx)
	} else {
		names, err = v.beginInStream(ctx, names)
	}
	if err != nil {
		return err
	}
	if v.tables, err = pg.Describe(ctx, v.anchor, names); err == nil {
		err = v.lockAndSplit(ctx)
	}
	if pg.Code(err) == lockNotAvailable {
		return fmt.Errorf("a table on the source stayed locked against reading; end the transaction that holds it: %w", err)
	} else if err != nil {
		return err
	}
	for _, t := range v.tables {
		if known := v.known[t.TableName]; known != nil {
			t.Key = known.keyOf(t) // see restoreKeys
		}
	}
	if err := v.noteHorizon(ctx); err != nil {
		return err
	}
	return v.anchor.QueryRowContext(ctx, "SELECT pg_export_snapshot()").Scan(&v.name)
}

// beginNow takes a snapshot whose position is only approximate, as no stream follows it.
func (v *snapshot) beginNow(ctx context.Context) error {
	if _, err := v.anchor.ExecContext(ctx, beginSQL(v.anchor.Version, "")); err != nil {
		return err
	}
	return v.anchor.QueryRowContext(ctx, `SELECT CASE WHEN pg_catalog.pg_is_in_recovery()
		THEN pg_catalog.pg_last_wal_replay_lsn() ELSE pg_catalog.pg_current_wal_lsn() END - '0/0'`).Scan(&v.position)
}

// beginInStream takes a snapshot at an exact position, and returns those of the tables that are
// captured. It inspects the catalog before and after, so that the snapshot holds no change that the
// stream reports only later.
func (v *snapshot) beginInStream(ctx context.Context, names []event.TableName) ([]event.TableName, error) {
	s := v.connector.session.Load()
	if s == nil {
		return nil, errNotConnected
	}
	v.state = s.state
	var before, after map[event.TableName]*table
	inspect := func(captured *map[event.TableName]*table) error {
		return s.use(ctx, func(conn *pg.Conn) error {
			if err := s.inspect(ctx, conn); err != nil {
				return err
			}
			for _, name := range names {
				if cause := cmp.Or(s.unfit[name], s.unfilterable[name]); cause != nil {
					return unfitTables{name: cause}.refusal()
				}
			}
			*captured = byName(s.ledger.Load().Tables)
			_, err := s.emit(ctx, conn, nil)
			return err
		})
	}
	if err := inspect(&before); err != nil {
		return nil, err
	}
	if err := v.importFromSlot(ctx); err != nil {
		return nil, err
	}
	if err := inspect(&after); err != nil {
		return nil, err
	}
	if err := s.awaitStandbys(ctx, v.position); err != nil {
		return nil, err
	}
	for _, name := range names {
		if now, was := after[name], before[name]; now != nil && (was == nil || was.Since != now.Since) {
			return nil, errOvertaken
		}
	}
	v.known = after
	return slices.DeleteFunc(slices.Clone(names), func(name event.TableName) bool { return after[name] == nil }), nil
}

func (v *snapshot) importFromSlot(ctx context.Context) error {
	c := v.connector
	sender, err := c.connectSender(ctx)
	if err != nil {
		return err
	}
	defer hangUp(sender)
	slot, err := c.createSlot(ctx, sender, c.temporaryName("copy"), true)
	if err != nil {
		return err
	}
	point, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil {
		return err
	}
	v.position = event.Position(point)
	_, err = v.anchor.ExecContext(ctx, beginSQL(v.anchor.Version, slot.SnapshotName))
	return err
}

func (v *snapshot) Position() event.Position { return v.position }

func (v *snapshot) State() []byte { return v.state }

func (v *snapshot) Tables() []*event.Table { return v.tables }

func (v *snapshot) Parts(table *event.Table) int { return len(v.parts[table.TableName]) }

func (v *snapshot) Read(ctx context.Context, table *event.Table, part int, emit func([]event.Row) error) error {
	return v.withReader(ctx, func(reader *pgconn.PgConn) error {
		return CopyRows(ctx, reader, table, v.parts[table.TableName][part], emit)
	})
}

// withReader waits for a free connection.
func (v *snapshot) withReader(ctx context.Context, read func(*pgconn.PgConn) error) (err error) {
	var reader *pgconn.PgConn
	select {
	case reader = <-v.readers:
		defer func() { v.readers <- reader }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if reader == nil {
		// A scan of the whole table for each range is never the better plan.
		if reader, err = v.connector.connectRaw(ctx, "copy", false, func(version int) string {
			return beginSQL(version, v.name) + "SET LOCAL enable_seqscan = off"
		}); err != nil {
			return err
		}
	}
	if err = read(reader); err != nil {
		hangUp(reader)
		reader = nil
	}
	return err
}

// Close waits for the reads that are under way.
func (v *snapshot) Close() error {
	for range source.Readers {
		if reader := <-v.readers; reader != nil {
			hangUp(reader)
		}
	}
	for range source.Readers {
		v.readers <- nil
	}
	return v.anchor.Close()
}
