package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// Streams implements source.Database.
func (c *Connector) Streams(ctx context.Context) (ids []string, err error) {
	err = c.visit(ctx, func(conn *pg.Conn) (err error) {
		ids, err = listTexts(ctx, conn, `SELECT substring(name::text FROM $1::text) FROM (
			SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication
		) made(name) WHERE name ~ $1 ORDER BY 1`, "^"+event.OwnPrefix+"("+streamPattern+")$")
		return err
	})
	return ids, err
}

func listTexts(ctx context.Context, conn *pg.Conn, query string, args ...any) (texts []string, err error) {
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		texts = append(texts, "")
		return rows.Scan(&texts[len(texts)-1])
	}, query, args...)
	return texts, err
}

// Teardown implements source.Database. The publication is emptied before identities are restored,
// so that no write fails, and goes last with its ledger, so that an interrupted call can be repeated.
func (c *Connector) Teardown(ctx context.Context) (done []string, err error) {
	conn, err := c.connectControl(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	slot, err := statusOf(ctx, conn, c.name)
	if err != nil {
		return nil, err
	}
	if slot.exists {
		if err := errors.Join(c.evict(ctx, conn, c.label), c.dropSlot(ctx, conn)); err != nil {
			return nil, fmt.Errorf("drop replication slot %s: %w", c.name, err)
		}
		done = append(done, "dropped replication slot "+c.name)
	}
	p, err := c.readPublication(ctx, conn)
	if p == nil { // one whose ledger is lost can still be dropped
		return done, err
	}
	listed, err := listTexts(ctx, conn,
		"SELECT prrelid::regclass FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1", c.name)
	if err != nil {
		return done, err
	}
	if len(p.ledger.Identities) > 0 {
		if err := c.relist(ctx, conn, relisting{drop: listed}, false); err != nil {
			return done, fmt.Errorf("empty publication %s: %w", c.name, err)
		}
	}
	for _, former := range p.ledger.Identities {
		outcome, err := restoreIdentity(ctx, conn, former)
		if err != nil {
			return done, err
		}
		if outcome != "" {
			done = append(done, outcome)
		}
	}
	if _, err := conn.ExecContext(ctx, "DROP PUBLICATION "+c.name); err != nil {
		return done, fmt.Errorf("drop publication %s: %w", c.name, err)
	}
	return append(done, "dropped publication "+c.name), nil
}

func restoreIdentity(ctx context.Context, conn *pg.Conn, former formerIdentity) (outcome string, err error) {
	var table string
	var index, neededBy sql.NullString
	err = conn.QueryRowContext(ctx, `
		SELECT c.oid::regclass, (SELECT quote_ident(relname) FROM pg_class WHERE oid = $2),
			(SELECT min(pubname::text) FROM pg_publication p WHERE (pubupdate OR pubdelete) AND (NOT $3 OR starts_with(pubname, $4)) AND EXISTS (
				SELECT FROM pg_get_publication_tables(pubname::text) t WHERE t.relid = c.oid OR t.relid IN (SELECT pg_partition_ancestors(c.oid))))
		FROM pg_class c WHERE c.oid = $1 AND relreplident = 'f'`, former.OID, former.Index, former.Usable, event.OwnPrefix).Scan(&table, &index, &neededBy)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	identity := "DEFAULT"
	if former.Kind == identityNothing {
		identity = "NOTHING"
	} else if index.Valid {
		identity = "USING INDEX " + index.String
	}
	alter := "ALTER TABLE ONLY " + table + " REPLICA IDENTITY " + identity
	if neededBy.Valid {
		return fmt.Sprintf("left REPLICA IDENTITY FULL on %s, which publication %q needs; once that is gone, run %s;", table, neededBy.String, alter), nil
	}
	if _, err := conn.ExecContext(ctx, alter); err != nil {
		return "", fmt.Errorf("restore the replica identity of %s; run teardown again once nothing holds that table: %w", table, err)
	}
	return "restored REPLICA IDENTITY " + identity + " on " + table, nil
}
