package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	snapshotTries = 5
	// A table is read in up to mostParts ranges of at least partBytes.
	partBytes = 16 << 20
	mostParts = 64
)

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

// storageQuery lists what holds each table's rows. The catalog's rows are those of the snapshot,
// while its functions see the present. A rewrite or truncation would leave the snapshot an empty
// table, and a partition that was detached would be missing from one that is read whole.
const storageQuery = `
WITH RECURSIVE tree(place, root, id) AS (
	SELECT place, c.oid, c.oid FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema, name, place)
	JOIN pg_namespace n ON nspname = schema::name JOIN pg_class c ON relnamespace = n.oid AND relname = name::name
	UNION ALL
	SELECT place, root, inhrelid FROM tree JOIN pg_class c ON c.oid = id AND relkind = 'p' JOIN pg_inherits ON inhparent = id
)
SELECT place - 1, format('%I.%I', nspname, relname), id, relfilenode, relkind = 'p',
	coalesce(relkind <> 'f' AND has_table_privilege(id, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AND NOT row_security_active(id), false),
	coalesce(pg_relation_size(id), 0), current_setting('block_size')::int,
	coalesce(pg_relation_filenode(id), 0) = relfilenode
		AND (pg_identify_object(c.tableoid, id, 0)).identity IS NOT DISTINCT FROM format('%I.%I', nspname, relname)
		AND (id = root OR root IN (SELECT pg_partition_ancestors(id)))
FROM tree JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace
ORDER BY place, id`

// lock lets go of all tables whenever it has to wait for one, sooner than the server looks for a
// deadlock, whose victim could be a migration.
func (v *snapshot) lock(ctx context.Context, tables []string) error {
	const tries = 40
	attempt := "SAVEPOINT locks; SET LOCAL lock_timeout = '250ms'; LOCK TABLE " + strings.Join(tables, ", ") +
		" IN ACCESS SHARE MODE; SET LOCAL lock_timeout = '10s'; RELEASE SAVEPOINT locks"
	_, err := v.anchor.ExecContext(ctx, attempt)
	for try := 1; try < tries && pg.Code(err) == lockNotAvailable; try++ {
		_, err = v.anchor.ExecContext(ctx, "ROLLBACK TO SAVEPOINT locks; RELEASE SAVEPOINT locks;"+attempt)
	}
	return err
}

func (v *snapshot) lockAndSplit(ctx context.Context) error {
	if len(v.tables) == 0 {
		return nil
	}
	var schemas, names pq.StringArray
	var quoted []string
	for _, t := range v.tables {
		schemas, names, quoted = append(schemas, t.Schema), append(names, t.Name), append(quoted, pg.Quoter.Table(t.TableName))
	}
	if err := v.lock(ctx, quoted); err != nil {
		return err
	}
	whole := map[int]bool{}
	v.heaps = map[event.TableName][]heap{}
	err := dialect.EachRow(ctx, v.anchor, func(rows *sql.Rows) error {
		var (
			place                            int
			name                             string
			file                             heapFile
			size, blockSize                  int64
			partitioned, readable, unchanged bool
		)
		if err := rows.Scan(&place, &name, &file.Table, &file.File, &partitioned, &readable, &size, &blockSize, &unchanged); err != nil {
			return err
		}
		if !unchanged {
			return errOvertaken
		}
		if !partitioned {
			table := v.tables[place].TableName
			h := heap{file, "ONLY " + name, size, size / blockSize}
			v.parts[table], v.heaps[table] = append(v.parts[table], h.parts()...), append(v.heaps[table], h)
			whole[place] = whole[place] || !readable
		}
		return nil
	}, storageQuery, schemas, names)
	for place, t := range v.tables {
		if whole[place] || v.parts[t.TableName] == nil {
			v.parts[t.TableName] = []string{quoted[place]}
			delete(v.heaps, t.TableName)
		}
	}
	return err
}

// parts returns what follows FROM for each range of blocks.
func (h heap) parts() (parts []string) {
	spans := h.spans()
	if len(spans) == 1 {
		return []string{h.from}
	}
	for _, span := range spans {
		parts = append(parts, h.from+span.condition())
	}
	return parts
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
