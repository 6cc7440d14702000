package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

type session struct {
	*postgres.Conn
	server target.Server
	config target.Config
	begin  string
	// marks is set if transactions leave their trails.
	marks bool
	// advances holds, by sequence, what the transaction still owes.
	advances map[string]advance
	// buffers hold the data of the statement that is being encoded, and of the one before it.
	buffers [2][]byte
}

var asReplica = postgres.SetLocal(postgres.Setting{Name: "session_replication_role", Value: "replica"})

// inspect learns what the server is, and what this user may do.
func (s *session) inspect(ctx context.Context) (err error) {
	s.server.Engine = event.Postgres
	if s.server.Identity, err = postgres.Identity(ctx, s); err != nil {
		return err
	}
	// Only trying tells: managed services grant the right in ways of their own.
	err = s.exec(ctx, "SELECT pg_catalog.set_config('session_replication_role', 'replica', true)")
	if s.server.ChecksStayOn = postgres.Code(err) == insufficientPrivilege; err != nil && !s.server.ChecksStayOn {
		return err
	}
	s.begin = "BEGIN ISOLATION LEVEL READ COMMITTED;" + postgres.SetLocal(postgres.Settings(s.Version)...) +
		"SET LOCAL lock_timeout = '10s'; SET LOCAL jit = off; SET LOCAL row_security = off; SET CONSTRAINTS ALL DEFERRED;" +
		"SELECT pg_catalog.set_config('synchronous_commit', 'local', true) WHERE pg_catalog.current_setting('synchronous_commit') = 'off';"
	if !s.server.ChecksStayOn {
		s.begin += asReplica
	}
	if s.config.Trail == nil {
		return nil
	}
	return s.inspectMarking(ctx)
}

func (s *session) exec(ctx context.Context, statements string) error {
	_, err := s.ExecContext(ctx, statements)
	return err
}

func (s *session) Server() target.Server { return s.server }

func (s *session) Begin(ctx context.Context) error {
	clear(s.advances)
	return s.exec(ctx, s.begin+s.markSQL(s.config.TrailOf(ctx)))
}

// Commit starts with a statement that fails in a failed transaction, where COMMIT alone would
// roll back and report success.
func (s *session) Commit(ctx context.Context) error {
	return s.exec(ctx, "SELECT;"+s.advancesSQL()+"COMMIT")
}

func (s *session) Rollback(ctx context.Context) error { return s.exec(ctx, "ROLLBACK") }

var errUnlogged = errors.New("is unlogged, so a crash would empty it and leave its checkpoint")

// A deferrable constraint's own triggers run at the commit, so they do not mind the order of writes.
const behaviourQuery = `
SELECT place, relkind = 'p',
	EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (family) AND tgenabled::text IN ('A', $2) AND NOT (tgisinternal AND tgdeferrable)),
	EXISTS (SELECT FROM pg_trigger JOIN pg_constraint k ON k.oid = tgconstraint WHERE tgrelid = ANY (family) AND confrelid = tgrelid),
	(SELECT coalesce(json_agg(json_build_object('Name', tgname, 'Body', prosrc) ORDER BY tgname), '[]') FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid
		WHERE tgrelid = ANY (family) AND tgenabled::text IN ('A', $2) AND NOT tgisinternal),
	(SELECT coalesce(min(oid::regclass::text), '') FROM pg_class WHERE oid = ANY (family) AND relkind = 'r' AND relpersistence = 'u')
FROM unnest($1::text[]::regclass[]) WITH ORDINALITY wanted(id, place) JOIN pg_class c ON c.oid = id,
	LATERAL (SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))) f(family)`

func (s *session) Describe(ctx context.Context, names []event.TableName) (_ map[event.TableName]*target.Description, err error) {
	found := map[event.TableName]*target.Description{}
	if len(names) == 0 {
		return found, nil
	}
	if err := s.exec(ctx, s.begin); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Rollback(ctx)) }()
	tables, err := postgres.Describe(ctx, s, names)
	if err != nil || len(tables) == 0 {
		return found, err
	}
	var quoted pq.StringArray
	for _, t := range tables {
		quoted = append(quoted, quote.Table(t.TableName))
	}
	firing := "R"
	if s.server.ChecksStayOn {
		firing = "O"
	}
	descriptions := make([]*target.Description, len(tables))
	err = dialect.EachRow(ctx, s, func(rows *sql.Rows) error {
		var place int
		var d target.Description
		var triggers []byte
		var unlogged string
		if err := rows.Scan(&place, &d.Partitioned, &d.Reacts, &d.Referenced, &triggers, &unlogged); err != nil {
			return err
		}
		if unlogged != "" {
			return fmt.Errorf("the target table %s %w; run %w", unlogged, errUnlogged, finding.SQLf("ALTER TABLE %s SET LOGGED;", unlogged))
		}
		d.Table = tables[place-1]
		found[d.TableName], descriptions[place-1] = &d, &d
		return json.Unmarshal(triggers, &d.Triggers)
	}, behaviourQuery, quoted, firing)
	if err != nil {
		return nil, err
	}
	return found, s.readCounters(ctx, quoted, descriptions)
}

// stampsQuery takes its names as text, which saves the round trip that parameters cost.
const stampsQuery = `
SELECT COALESCE(id::pg_catalog.oid::pg_catalog.text, ''), pg_catalog.concat((SELECT relpersistence FROM pg_catalog.pg_class WHERE oid = id), (
	SELECT pg_catalog.array_agg((attname, atttypid, atttypmod, attcollation, attgenerated, attidentity, atthasdef) ORDER BY attnum)::pg_catalog.text
	FROM pg_catalog.pg_attribute WHERE attrelid = id AND attnum > 0))
FROM pg_catalog.unnest(ARRAY[pg_catalog.to_regclass(%s)]) WITH ORDINALITY wanted(id, place) ORDER BY place`

func (s *session) Stamps(ctx context.Context, names []event.TableName) (stamps []dialect.Stamp, err error) {
	literals := make([]string, len(names))
	for i, name := range names {
		literals[i] = quote.Literal(quote.Table(name))
	}
	err = dialect.EachRow(ctx, s, func(rows *sql.Rows) error {
		var stamp dialect.Stamp
		err := rows.Scan(&stamp.Birth, &stamp.Shape)
		stamps = append(stamps, stamp)
		return err
	}, fmt.Sprintf(stampsQuery, strings.Join(literals, "), pg_catalog.to_regclass(")))
	return stamps, err
}
