package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/lib/pq"

	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// needsFullIdentity reports whether a member's updates and deletes would fail once it is
// published, or would not name their row by the table's key.
func (t *table) needsFullIdentity(m *member) bool {
	return m.lacksOldRows() && (len(t.Key) == 0 || !slices.Equal(t.Key, m.identityColumns))
}

func (m *member) lacksOldRows() bool { return m.holdsRows() && m.identity != identityFull }

// wantsFullIdentity reports whether a member lacks the old rows that a filter tests.
func (c *Connector) wantsFullIdentity(t *table, m *member) bool {
	return !c.copyOnly && m.lacksOldRows() && c.fullRows.Matches(t.TableName)
}

func fullIdentitySQL(m *member) string {
	return "ALTER TABLE ONLY " + pg.Quoter.Table(m.name) + " REPLICA IDENTITY FULL;"
}

// filterObstacle says why a table that can be captured cannot be given whole old rows.
func (c *Connector) filterObstacle(t *table) error {
	for _, m := range t.Members {
		switch {
		case !c.wantsFullIdentity(t, m):
		case m.hasVirtual:
			return fmt.Errorf("has a where filter, which needs whole old rows, but updates of %q would then fail for its virtual generated column: "+
				"make that column a stored one, or remove the filter", m.name)
		case !m.owned:
			return fmt.Errorf("has a where filter, which needs whole old rows: as its owner, run %w", finding.SQL(fullIdentitySQL(m)))
		}
	}
	return nil
}

// setFullIdentities makes tables log whole old rows where they must. Each has a transaction of its
// own, since whoever holds one exclusive lock while waiting for another can deadlock the
// application. A table that stays locked becomes unfit, or unfilterable.
func (c *Connector) setFullIdentities(ctx context.Context, conn *pg.Conn, found *survey) error {
	for _, t := range found.tables {
		for _, m := range t.Members {
			needed := t.needsFullIdentity(m)
			if !needed && (!c.wantsFullIdentity(t, m) || found.unfilterable[t.TableName] != nil) {
				continue
			}
			err := c.setFullIdentity(ctx, conn, found.publication, m, !needed)
			if pg.Code(err) != lockNotAvailable && err != nil {
				return err
			} else if err == nil {
				continue
			}
			remedy := "end the transactions that use it, or run " + fullIdentitySQL(m)
			if needed {
				found.unfit[t.TableName] = fmt.Errorf("has no usable replica identity, and stayed locked while sqlsync tried to set one: %s", remedy)
				break
			}
			found.unfilterable[t.TableName] = fmt.Errorf("has a where filter, and stayed locked while sqlsync tried to make it log whole old rows: %s", remedy)
		}
	}
	found.tables = slices.DeleteFunc(found.tables, func(t *table) bool { return found.unfit[t.TableName] != nil })
	return nil
}

func (c *Connector) setFullIdentity(ctx context.Context, conn *pg.Conn, p *publication, m *member, forFilter bool) error {
	next := *p.ledger
	next.Identities = slices.DeleteFunc(slices.Clone(next.Identities), func(f formerIdentity) bool { return f.OID == m.OID })
	former := formerIdentity{OID: m.OID, Kind: m.identity, Usable: forFilter}
	if m.identity == identityIndex {
		former.Index = m.identityIndex
	}
	next.Identities = append(next.Identities, former)
	if _, err := conn.ExecContext(ctx, fullIdentitySQL(m)+next.saveSQL(c.name)); err != nil {
		return err
	}
	p.ledger = &next
	reason := "it has no usable key"
	if forFilter {
		reason = "a where filter tests its old rows"
	}
	c.log.Info("set REPLICA IDENTITY FULL on the source", "table", m.name.String(), "because", reason)
	return nil
}

// formerKeyQuery gives the columns of an index, if it could still be a replica identity.
const formerKeyQuery = `
SELECT array_agg(attname ORDER BY attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts-1])
WHERE indexrelid = $1 AND indrelid = $2 AND indisvalid HAVING bool_and(attnotnull)
UNION ALL SELECT NULL LIMIT 1`

// restoreKeys keeps as a table's key the index that was its replica identity. The catalog forgets
// that when a filter makes the identity FULL.
func restoreKeys(ctx context.Context, conn *pg.Conn, tables []*table, identities []formerIdentity) error {
	for _, former := range identities {
		if !former.Usable || former.Index == 0 {
			continue
		}
		i := slices.IndexFunc(tables, func(t *table) bool { return t.Members[0].OID == former.OID && t.Members[0].identity == identityFull })
		if i < 0 {
			continue
		}
		var key []string
		if err := conn.QueryRowContext(ctx, formerKeyQuery, former.Index, former.OID).Scan(pq.Array(&key)); err != nil {
			return err
		}
		if key != nil {
			tables[i].Key = key
		}
	}
	return nil
}
