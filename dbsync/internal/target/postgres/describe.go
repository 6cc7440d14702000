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

var errUnlogged = errors.New("is unlogged, so a crash would empty it and leave its checkpoint")

func refuseUnlogged(table string) error {
	return fmt.Errorf("the target table %s %w; run %w", table, errUnlogged, finding.SQLf("ALTER TABLE %s SET LOGGED;", table))
}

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
	if err := s.exec(ctx, strings.Join(s.begin, ";")); err != nil {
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
			return refuseUnlogged(unlogged)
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
