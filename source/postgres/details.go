package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// The kinds of replica identity.
const (
	identityNothing = "n"
	identityFull    = "f"
	identityIndex   = "i"
)

// facts is what the catalog says about a relation, beyond its fingerprint. Lists of columns are
// sorted by name.
type facts struct {
	name      event.TableName
	parent    uint32 // of a partition
	attached  bool   // it was a table before it was a partition
	extension string // that owns it
	stamp     int32

	identity        string
	identityIndex   uint32 // zero unless one is usable
	identityColumns []string
	primaryColumns  []string

	unlogged, foreign, hasVirtual bool
	owned, readable, rowSecurity  bool
	// ownerRole is the owner, unless that is a superuser.
	ownerRole string
}

// restraintsSQL gives table.Restraints for a relation c of pg_class.
const restraintsSQL = `ARRAY(SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('c', 'f', 'x')
	UNION SELECT tgconstraint FROM pg_trigger WHERE tgrelid = c.oid AND tgconstrrelid <> 0
	UNION SELECT indexrelid FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND NOT indisprimary ORDER BY 1)`

// stampSQL changes whenever the log could describe a relation c in another way, or it could take other rows.
const stampSQL = `hashtext(concat_ws(' ', c.relname, c.relnamespace, c.relfilenode, ` + restraintsSQL + `,
	(SELECT sum(hashtext(attnum || ' ' || xmin::text)) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
	(SELECT sum(hashtext(indexrelid || ' ' || xmin::text)) FROM pg_index WHERE indrelid = c.oid)))`

// ATTACH PARTITION, unlike PARTITION OF, rewrites the rows of the columns in the very command
// that adds the link.
const detailsQuery = `
SELECT relfilenode, ` + stampSQL + `, coalesce(h.xmin::text, '0'),
	EXISTS (SELECT FROM pg_attribute a WHERE attrelid = h.inhrelid
		AND CASE WHEN attnum < 0 THEN NOT a.xmin = h.xmin ELSE a.xmin = h.xmin AND a.cmin = h.cmin END),
	relreplident::text, coalesce(x.indexrelid, 0),
	ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (x.indkey[0:x.indnkeyatts-1]) ORDER BY 1),
	ARRAY(SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts-1])
		WHERE indrelid = c.oid AND indisprimary AND indisvalid AND indimmediate ORDER BY 1),
	pg_has_role(relowner, 'USAGE'),
	coalesce(has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'), false), row_security_active(c.oid),
	ARRAY(SELECT attname FROM unnest(` + pg.KeySQL + `) number JOIN pg_attribute ON attrelid = c.oid AND attnum = number ORDER BY 1),
	CASE WHEN NOT is_root THEN ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) END,
	relnatts, coalesce((SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'), 0),
	CASE WHEN is_root THEN hashtext(concat_ws(' ',
		(SELECT sum(hashtext(concat(oid, conname, convalidated, condeferrable, condeferred))) FROM pg_constraint WHERE conrelid = c.oid),
		(SELECT sum(hashtext(concat(indexrelid::regclass, indexrelid))) FROM pg_index WHERE indrelid = c.oid AND indisvalid),
		(SELECT sum(hashtext(concat(attnum, attnotnull, attidentity, attcollation))) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
		(SELECT sum(oid::bigint) FROM pg_attrdef WHERE adrelid = c.oid))) ELSE 0 END,
	CASE WHEN is_root THEN nullif(` + restraintsSQL + `, '{}') END,
	EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v'),
	coalesce((SELECT rolname FROM pg_roles WHERE oid = relowner AND NOT rolsuper), '')
FROM unnest($1::oid[], $2::bool[]) WITH ORDINALITY wanted(id, is_root, place) JOIN pg_class c ON c.oid = id
LEFT JOIN pg_inherits h ON inhrelid = c.oid AND relispartition AND NOT is_root
LEFT JOIN pg_index x ON indrelid = c.oid AND indisvalid AND indimmediate
	AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
ORDER BY place`

// readDetails completes tables that were listed in the same snapshot.
func readDetails(ctx context.Context, conn *pg.Conn, tables []*table) error {
	if err := readColumns(ctx, conn, tables); err != nil {
		return err
	}
	var (
		oids    pq.Int64Array
		isRoot  pq.BoolArray
		members []*member
		owners  []*table
	)
	for _, t := range tables {
		for i, m := range t.Members {
			oids, isRoot = append(oids, int64(m.OID)), append(isRoot, i == 0)
			members, owners = append(members, m), append(owners, t)
		}
	}
	return dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		m, t := members[0], owners[0]
		members, owners = members[1:], owners[1:]
		var (
			own   table // what is the table's, if the member is the table
			order []string
		)
		err := rows.Scan(&m.File, &m.stamp, &m.Link, &m.attached, &m.identity, &m.identityIndex, pq.Array(&m.identityColumns),
			pq.Array(&m.primaryColumns), &m.owned, &m.readable, &m.rowSecurity, pq.Array(&own.Key), pq.Array(&order),
			&own.Width, &own.KeyID, &own.Rules, pq.Array(&own.Restraints), &m.hasVirtual, &m.ownerRole)
		if m == t.Members[0] {
			t.Key, t.Width, t.KeyID, t.Rules, t.Restraints = own.Key, own.Width, own.KeyID, own.Rules, own.Restraints
		} else if numbers := t.numbersOf(order); m.attached || !slices.IsSorted(numbers) {
			m.Order = numbers
		}
		return err
	}, detailsQuery, oids, isRoot)
}

// listed returns the members that the publication lists. A partitioned table takes its future
// partitions with it, which is safe only if they inherit a primary key.
func (t *table) listed() []*member {
	if len(t.Key) > 0 && slices.Equal(t.Key, t.Members[0].primaryColumns) {
		return t.Members[:1]
	}
	return slices.DeleteFunc(slices.Clone(t.Members), func(m *member) bool { return !m.holdsRows() })
}

// unsuited says why a table is none that a star should select.
func (c *Connector) unsuited(t *table) error {
	if extension := t.Members[0].extension; extension != "" {
		return fmt.Errorf("belongs to extension %q, which fills it: leave it out of the tables", extension)
	}
	for _, m := range t.Members {
		switch {
		case c.copyOnly:
		case m.unlogged:
			return fmt.Errorf("is unlogged, so its changes cannot be read: run %w", finding.SQLf("ALTER TABLE %s SET LOGGED;", pg.Quoter.Table(m.name)))
		case m.foreign:
			return fmt.Errorf("has the foreign partition %q, whose changes cannot be read: select its other partitions instead", m.name)
		}
	}
	return nil
}

// obstacles says what must be mended before a table can be captured. Rights are needed only for
// what is still to be done to one that is captured already.
func (c *Connector) obstacles(t, captured *table, user string) (all []error) {
	user = pg.Quoter.Name(user)
	root := t.Members[0]
	if captured == nil && !root.readable {
		all = append(all, fmt.Errorf("may not be read by this user: run %w", finding.SQLf(
			"GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s;", pg.Quoter.Name(t.Schema), user, pg.Quoter.Table(t.TableName))))
	}
	if captured == nil && root.rowSecurity {
		all = append(all, fmt.Errorf("has row security, which would hide rows from the copy: run %w", finding.SQLf("ALTER ROLE %s BYPASSRLS;", user)))
	}
	if c.copyOnly {
		return all
	}
	listed := t.listed()
	for _, m := range t.Members {
		switch needsFull := t.needsFullIdentity(m); {
		case m.hasVirtual && (needsFull || m.holdsRows() && m.identity == identityFull):
			return append(all, errors.New("has a virtual generated column, so that updates would fail if it were published with whole old rows: "+
				"give it a primary key and REPLICA IDENTITY DEFAULT, or leave it out of the tables"))
		case m.owned:
		case needsFull:
			all = append(all, fmt.Errorf("has no usable replica identity, without which updates would fail once it is published: run %w",
				finding.SQL(fullIdentitySQL(m)+" "+m.ownershipSQL(user))))
		case slices.Contains(listed, m) && (captured == nil || captured.member(m.OID) == nil):
			all = append(all, fmt.Errorf("can be published only with its owner's rights: run %w", finding.SQL(m.ownershipSQL(user))))
		}
	}
	return all
}

func (m *member) ownershipSQL(quotedUser string) string {
	return string(pg.OwnershipSQL(m.name, m.ownerRole, quotedUser))
}
