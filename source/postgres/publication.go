package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// publication is the stream's publication as the catalog has it.
type publication struct {
	ledger  *ledger
	entries map[uint32]uint32 // by the table's oid
	// altered is set if its options are no longer those that it was made with.
	altered bool
}

func publicationOptions(version int) string {
	options := "publish = 'insert, update, delete, truncate', publish_via_partition_root = false"
	if version >= 18 {
		options += ", publish_generated_columns = stored"
	}
	return "(" + options + ")"
}

func (c *Connector) readPublication(ctx context.Context, conn *pg.Conn) (*publication, error) {
	p := &publication{ledger: &ledger{}}
	var comment []byte
	err := conn.QueryRowContext(ctx, `
		SELECT obj_description(oid, 'pg_publication'),
			NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate) OR pubviaroot OR coalesce(to_jsonb(p)->>'pubgencols', 's') <> 's'
		FROM pg_publication p WHERE pubname = $1`, c.name).Scan(&comment, &p.altered)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(comment, p.ledger); {
	case p.ledger.Version > ledgerVersion:
		return nil, fatalf("publication %s holds a record of format %d: run the newer sqlsync that wrote it", c.name, p.ledger.Version)
	case err != nil || p.ledger.Version != ledgerVersion:
		return p, gap("the comment on publication %s, in which sqlsync keeps what it knows of the tables, was replaced", c.name)
	}
	p.entries, err = c.readEntries(ctx, conn)
	return p, err
}

func (c *Connector) readEntries(ctx context.Context, conn *pg.Conn) (map[uint32]uint32, error) {
	entries := map[uint32]uint32{}
	return entries, dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var table, entry uint32
		err := rows.Scan(&table, &entry)
		entries[table] = entry
		return err
	}, "SELECT prrelid, r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1", c.name)
}

func (c *Connector) lostPublication() error {
	return gap("publication %s is not on the source: it was dropped", c.name)
}

func (c *Connector) createPublication(ctx context.Context, conn *pg.Conn, found *survey) error {
	empty := &ledger{Version: ledgerVersion}
	if _, err := conn.ExecContext(ctx, "CREATE PUBLICATION "+c.name+" WITH "+publicationOptions(conn.Version)+";"+empty.saveSQL(c.name)); err != nil {
		return fmt.Errorf("create publication %s: %w", c.name, err)
	}
	c.log.Info("created a publication on the source", "publication", c.name)
	found.publication = &publication{ledger: empty}
	return nil
}

// relisting is how the publication's list must change, in quoted names.
type relisting struct{ drop, add []string }

// planListing keeps only the entries that sqlsync made: another may filter rows or columns.
func planListing(found *survey) (plan relisting) {
	recorded, kept := map[uint32]uint32{}, map[uint32]bool{}
	for _, t := range found.publication.ledger.Tables {
		for _, m := range t.Members {
			recorded[m.OID] = m.Entry
		}
	}
	for _, t := range found.tables {
		for _, m := range t.listed() {
			if entry := found.publication.entries[m.OID]; entry != 0 && entry == recorded[m.OID] {
				kept[m.OID] = true
			} else {
				plan.add = append(plan.add, pg.Quoter.Table(m.name))
			}
		}
	}
	for oid := range found.publication.entries {
		if !kept[oid] {
			plan.drop = append(plan.drop, pg.Quoter.Table(found.names[oid]))
		}
	}
	return plan
}

// Before these releases, a transaction that was open while its table joined a publication could
// make the decoder drop that table's changes from then on. Waiting for such transactions avoids it.
const losesNewTablesSQL = `SELECT current_setting('server_version_num')::int
	<@ '{[140000,140018), [150000,150013), [160000,160009), [170000,170005)}'::int4multirange`

func (c *Connector) relist(ctx context.Context, conn *pg.Conn, plan relisting, resetOptions bool) error {
	alter := "ALTER PUBLICATION " + c.name
	var statements []string
	if resetOptions {
		statements = append(statements, alter+" SET "+publicationOptions(conn.Version))
	}
	if len(plan.drop) > 0 {
		statements = append(statements, alter+" DROP TABLE ONLY "+strings.Join(plan.drop, ", ONLY "))
	}
	if len(plan.add) > 0 {
		var mustWait bool
		if err := conn.QueryRowContext(ctx, losesNewTablesSQL+" AND EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)", c.name).Scan(&mustWait); err != nil {
			return err
		}
		if mustWait {
			statements = append(statements, "LOCK TABLE "+strings.Join(plan.add, ", ")+" IN SHARE MODE")
		}
		statements = append(statements, alter+" ADD TABLE ONLY "+strings.Join(plan.add, ", ONLY "))
	}
	if len(statements) == 0 {
		return nil
	}
	_, err := conn.ExecContext(ctx, strings.Join(statements, ";"))
	return err
}
