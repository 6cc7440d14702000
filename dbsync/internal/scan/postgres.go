package scan

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

const (
	label = "sqlsync verify"
	// partBlocks is the fewest blocks that are worth a connection of their own.
	partBlocks = 512
)

type postgresCatalog struct {
	*postgres.Conn
	dialect.Quoter
	server *postgres.Server
	// opening starts a transaction. No setting outlasts one, for the sake of poolers.
	opening     string
	partitioned map[event.TableName]bool
}

func openPostgres(ctx context.Context, c Config) (Catalog, error) {
	server, err := postgres.Parse(c.URL, c.Password)
	if err != nil {
		return nil, err
	}
	conn, err := server.Connect(ctx, label)
	if err != nil {
		return nil, err
	}
	// With row security off, a policy that would hide rows gives an error.
	opening := postgres.SetLocal(postgres.Settings(conn.Version)...) + "SET LOCAL lock_timeout = '10s'; SET LOCAL row_security = off;" +
		"SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;"
	return &postgresCatalog{conn, postgres.Quoter, server, opening, map[event.TableName]bool{}}, nil
}

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"

func (p *postgresCatalog) Identity(ctx context.Context) (string, error) {
	return postgres.Identity(ctx, p)
}

func (p *postgresCatalog) reading(ctx context.Context, work func() error) error {
	_, err := p.ExecContext(ctx, beginReading+p.opening)
	if err == nil {
		err = work()
	}
	_, ending := p.ExecContext(ctx, "ROLLBACK")
	return errors.Join(err, ending)
}

func (p *postgresCatalog) Describe(ctx context.Context, names []event.TableName) (tables []*event.Table, err error) {
	err = p.reading(ctx, func() error {
		tables, err = postgres.Describe(ctx, p, names)
		return err
	})
	return tables, err
}

func (p *postgresCatalog) HasWriter(ctx context.Context, owner string) (connected bool, err error) {
	err = p.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_stat_activity WHERE datname = pg_catalog.current_database()
		AND pg_catalog.starts_with(application_name, `+p.Literal("sqlsync writer "+owner)+`))`).Scan(&connected)
	return connected, err
}

// split cuts by blocks, which suits any key and none. A range covers those blocks of every partition.
func (p *postgresCatalog) split(ctx context.Context, table *event.Table, most int) ([]string, error) {
	var partitioned bool
	var blocks int64
	err := p.reading(ctx, func() error {
		return p.QueryRowContext(ctx, `SELECT relkind = 'p', greatest(pg_catalog.pg_relation_size(oid),
			(SELECT max(pg_catalog.pg_relation_size(relid)) FROM pg_catalog.pg_partition_tree(oid))) / pg_catalog.current_setting('block_size')::int
			FROM pg_catalog.pg_class WHERE oid = `+p.Literal(p.Table(table.TableName))+`::pg_catalog.regclass`).Scan(&partitioned, &blocks)
	})
	p.partitioned[table.TableName] = partitioned
	return between("ctid", evenly(0, blocks, partBlocks, most, "'(%d,0)'")), err
}

func (p *postgresCatalog) literal(c event.Column, v event.Value) string {
	switch c.Type.Kind {
	case event.KindBytes:
		return p.Literal(`\x` + hex.EncodeToString(v.Data))
	case event.KindOther: // a composite's literal must be told its type
		return p.Literal(string(v.Data)) + "::" + c.Type.Base
	}
	return p.Literal(string(v.Data))
}

func (p *postgresCatalog) connect(ctx context.Context) (reader, error) {
	conn, err := p.server.ConnectRaw(ctx, label, false)
	return &postgresReader{conn: conn, catalog: p}, err
}

type postgresReader struct {
	conn    *pgconn.PgConn
	catalog *postgresCatalog
}

// begin shares a snapshot, without which a row that is updated could move between the ranges.
func (r *postgresReader) begin(ctx context.Context, peer reader) error {
	statements := beginReading
	if first, shared := peer.(*postgresReader); shared {
		exported := first.conn.ExecParams(ctx, "SELECT pg_catalog.pg_export_snapshot()", nil, nil, nil, nil).Read()
		if exported.Err != nil {
			return exported.Err
		}
		statements += "SET TRANSACTION SNAPSHOT " + r.catalog.Literal(string(exported.Rows[0][0])) + ";"
	}
	return r.conn.Exec(ctx, statements+r.catalog.opening).Close()
}

const binaryFormat = 1

func (r *postgresReader) read(ctx context.Context, q Query, where string, emit Emit) error {
	names, formats := make([]string, len(q.Columns)), make([]int16, len(q.Columns))
	for i, c := range q.Columns {
		names[i] = r.catalog.Name(c.Name)
		// The binary form costs the server least. That of an array or composite may hold a type's number.
		portable := c.Type.Kind != event.KindArray && c.Type.Kind != event.KindOther
		if c.Type.Kind == event.KindBytes || q.Opaque != nil && q.Opaque[i] && portable {
			formats[i] = binaryFormat
		}
	}
	from := r.catalog.Table(q.Table.TableName)
	if !r.catalog.partitioned[q.Table.TableName] {
		from = "ONLY " + from
	}
	// A whole table is read from its heap. For a range or a list of keys that is never the better plan.
	plan := "SET LOCAL enable_seqscan = off"
	if where == everyRow {
		plan = "SET LOCAL enable_indexonlyscan = off"
	}
	if err := r.conn.Exec(ctx, plan).Close(); err != nil {
		return err
	}
	result := r.conn.ExecParams(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+from+" WHERE "+where, nil, nil, nil, formats)
	var row event.Row
	for result.NextRow() {
		row = row[:0]
		for _, data := range result.Values() {
			class := event.Plain
			if data == nil {
				class = event.Null
			}
			row = append(row.AppendHeader(class, len(data)), data...)
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return err
}

func (r *postgresReader) end(ctx context.Context) error { return r.conn.Exec(ctx, "ROLLBACK").Close() }

func (r *postgresReader) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), dialect.Patience)
	defer cancel()
	return r.conn.Close(ctx)
}
