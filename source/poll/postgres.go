package poll

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/source/postgres"
)

const postgresLabel = "sqlsync poll"

// With row security off, a policy that would hide rows gives an error, and does not pass for deletes.
var postgresSettings = []pg.Setting{{Name: "lock_timeout", Value: "10s"}, {Name: "row_security", Value: "off"}, {Name: "jit", Value: "off"}}

// postgresSession reads rows on one connection, and the catalog on another.
type postgresSession struct {
	dialect.Quoter
	server  *pg.Server
	rows    *pgconn.PgConn
	catalog *pg.Conn // nil until it is needed
	begin   string
}

func openPostgres(url, password string) (database, error) {
	server, err := pg.Parse(url, password)
	if err != nil {
		return database{}, err
	}
	return database{address: server.Address(), name: path.Base(server.Address()), connect: func(ctx context.Context) (session, error) {
		rows, err := server.ConnectRaw(ctx, postgresLabel, false)
		if err != nil {
			return nil, err
		}
		begin := "BEGIN READ ONLY;" + pg.SetLocal(append(pg.Settings(pg.Version(rows)), postgresSettings...)...)
		return &postgresSession{Quoter: pg.Quoter, server: server, rows: rows, begin: begin}, nil
	}}, nil
}

func (s *postgresSession) inCatalog(ctx context.Context, work func(dialect.Querier) error) (err error) {
	if s.catalog == nil {
		if s.catalog, err = s.server.Connect(ctx, postgresLabel); err != nil {
			return err
		}
	}
	if _, err := s.catalog.ExecContext(ctx, s.begin+pg.SetLocal(pg.CatalogSettings...)); err != nil {
		return err
	}
	if err := work(s.catalog); err != nil {
		return err
	}
	_, err = s.catalog.ExecContext(ctx, "COMMIT")
	return err
}

func (s *postgresSession) inRows(ctx context.Context, work func() error) error {
	if err := s.rows.Exec(ctx, s.begin).Close(); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return s.rows.Exec(ctx, "COMMIT").Close()
}

func (s *postgresSession) identity(ctx context.Context) (identity string, err error) {
	err = s.inCatalog(ctx, func(q dialect.Querier) error {
		identity, err = pg.Identity(ctx, q)
		return err
	})
	return identity, err
}

func (s *postgresSession) list(ctx context.Context) (all []listed, err error) {
	err = s.inCatalog(ctx, func(q dialect.Querier) error {
		return dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
			var l listed
			err := rows.Scan(&l.name.Schema, &l.name.Name, &l.derived, &l.hasHeirs, &l.unreadable)
			all = append(all, l)
			return err
		}, `SELECT nspname, relname, relkind IN ('v', 'm', 'f'), relkind = 'r' AND relhassubclass,
				NOT coalesce(has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'), false)
			FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'`)
	})
	return all, err
}

func (s *postgresSession) describeTables(ctx context.Context, names []event.TableName) (tables []*event.Table, err error) {
	err = s.inCatalog(ctx, func(q dialect.Querier) error {
		tables, err = pg.Describe(ctx, q, names)
		return err
	})
	return tables, err
}

func (s *postgresSession) describeResult(ctx context.Context, _ listed, from string) (*event.Table, error) {
	table := &event.Table{Engine: event.Postgres}
	var refs []pg.TypeRef
	err := s.inRows(ctx, func() error {
		result, err := s.rows.Prepare(ctx, "", "SELECT * FROM "+from+" AS t", nil)
		if err != nil {
			return err
		}
		for _, field := range result.Fields {
			refs = append(refs, pg.TypeRef{OID: field.DataTypeOID, Modifier: field.TypeModifier})
			table.Columns = append(table.Columns, event.Column{Name: field.Name})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return table, s.inCatalog(ctx, func(q dialect.Querier) error {
		types, err := pg.ResolveTypes(ctx, q, refs)
		for i, ref := range refs {
			c := &table.Columns[i]
			if c.Type = types[ref]; strings.Contains(c.Type.Base, ".") { // a target would lack this type
				c.Loose = strings.HasSuffix(c.Type.Base, ".citext")
				c.Type = event.Type{Kind: event.KindText, Native: "text", Base: "text"}
			}
		}
		return err
	})
}

func (*postgresSession) fitKey(*event.Table) error { return nil }

func (s *postgresSession) operand(t event.Type, v event.Value) (string, []event.Value) {
	switch t.Kind {
	case event.KindBytes:
		return s.Literal(`\x` + hex.EncodeToString(v.Data)), nil
	case event.KindOther, event.KindEnum: // a composite's literal must be told its type
		return s.Literal(string(v.Data)) + "::" + t.Base, nil
	}
	return s.Literal(string(v.Data)), nil
}

func (*postgresSession) comparesRows() bool { return true }

func (s *postgresSession) read(ctx context.Context, table *event.Table, from string, _ []event.Value, each func(event.Row)) error {
	return s.inRows(ctx, func() error {
		err := postgres.EachRow(ctx, s.rows, table, from, each)
		if cause := errors.Unwrap(err); cause != nil {
			return cause // the caller names the table
		}
		return err
	})
}

func (s *postgresSession) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.catalog == nil {
		return s.rows.Close(ctx)
	}
	return errors.Join(s.rows.Close(ctx), s.catalog.Close())
}
