package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// AlwaysIdentity is the Options of a column that takes a value only with OVERRIDING SYSTEM VALUE.
const AlwaysIdentity = "GENERATED ALWAYS AS IDENTITY"

// CatalogSettings make the catalog's functions qualify every name, and its queries start quickly.
var CatalogSettings = []Setting{{"search_path", "pg_catalog"}, {"quote_all_identifiers", "off"}, {"jit", "off"}}

// UnsentSQL is true for a generated column a of pg_attribute that logical replication leaves out.
const UnsentSQL = `(a.attgenerated = 'v' OR a.attgenerated = 's' AND current_setting('server_version_num')::int < 180000)`

// KeySQL is the key of a table c of pg_class, as rising column numbers, or NULL. It is the replica
// identity index, or else the primary key, which alone a new partition is sure to log.
const KeySQL = `(SELECT ARRAY(SELECT unnest(i.indkey[0:i.indnkeyatts-1]) ORDER BY 1) FROM pg_index i
	WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate AND (i.indisprimary OR i.indisreplident AND c.relreplident = 'i')
		AND NOT EXISTS (SELECT FROM pg_attribute a
			WHERE a.attrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts-1]) AND ` + UnsentSQL + `)
	ORDER BY i.indisprimary = (c.relkind = 'p') DESC LIMIT 1)`

// Describe returns the whole definitions of those of the tables that exist, in the order asked. A
// name without a schema means public. It must run in a transaction that has applied Settings, and
// leaves CatalogSettings on for the rest of it.
func Describe(ctx context.Context, q dialect.Querier, names []event.TableName) ([]*event.Table, error) {
	d := &description{q: q, byOID: map[int64]*event.Table{}, counters: map[[2]int64]bool{}}
	if _, err := q.ExecContext(ctx, SetLocal(CatalogSettings...)); err != nil {
		return nil, err
	}
	if err := d.readTables(ctx, names); err != nil || len(d.tables) == 0 {
		return nil, err
	}
	for _, read := range []func(context.Context) error{d.readColumns, d.readIndexes, d.readConstraints, d.readRequirements} {
		if err := read(ctx); err != nil {
			return nil, fmt.Errorf("read table definitions: %w", err)
		}
	}
	return d.tables, nil
}

type description struct {
	q      dialect.Querier
	tables []*event.Table
	oids   pq.Int64Array
	byOID  map[int64]*event.Table
	// counters holds the pairs of a table and a sequence that comes with one of its serial columns.
	counters map[[2]int64]bool
}

// pg_partition_tree would lock partitions before their table, and so deadlock with ALTER TABLE.
const tablesQuery = `
SELECT c.oid, n.nspname, c.relname,
	(SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint FROM pg_class WHERE relkind <> 'p' AND oid = ANY (
		CASE WHEN c.relkind = 'p' THEN ARRAY(WITH RECURSIVE tree(id) AS (
			SELECT c.oid UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = id) SELECT id FROM tree) ELSE ARRAY[c.oid] END)),
	nullif(ARRAY(
		SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
		UNION ALL SELECT 'policy ' || polname FROM pg_policy WHERE polrelid = c.oid
		UNION ALL SELECT 'rule ' || rulename FROM pg_rewrite WHERE ev_class = c.oid
		UNION ALL SELECT 'partitioning by ' || pg_get_partkeydef(c.oid) WHERE c.relkind = 'p'
		UNION ALL SELECT 'inheritance from ' || inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid
		UNION ALL SELECT 'unvalidated constraint ' || conname FROM pg_constraint WHERE conrelid = c.oid AND NOT convalidated
		ORDER BY 1), '{}')
FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema, name, place)
JOIN pg_namespace n ON n.nspname = coalesce(nullif(wanted.schema, ''), 'public')::name
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name::name AND c.relkind IN ('r', 'p')
ORDER BY place`

func (d *description) readTables(ctx context.Context, names []event.TableName) error {
	var schemas, tables pq.StringArray
	for _, name := range names {
		schemas, tables = append(schemas, name.Schema), append(tables, name.Name)
	}
	return dialect.EachRow(ctx, d.q, func(rows *sql.Rows) error {
		var oid int64
		t := &event.Table{Engine: event.Postgres}
		err := rows.Scan(&oid, &t.Schema, &t.Name, &t.EstimatedRows, pq.Array(&t.Extras))
		if d.byOID[oid] == nil {
			d.tables, d.oids, d.byOID[oid] = append(d.tables, t), append(d.oids, oid), t
		}
		return err
	}, tablesQuery, schemas, tables)
}

// A NOT NULL constraint that is not validated, new in version 18, does not hold for every row.
const columnsQuery = `
WITH keyed AS MATERIALIZED (SELECT c.oid, ` + KeySQL + ` AS key FROM pg_class c WHERE c.oid = ANY ($1::oid[]))
SELECT a.attrelid, a.attname, a.atttypid, a.atttypmod, coalesce(a.attnum = ANY (key), false),
	a.attnotnull AND NOT EXISTS (SELECT FROM pg_constraint
		WHERE conrelid = a.attrelid AND contype = 'n' AND NOT convalidated AND conkey[1] = a.attnum),
	coalesce(pg_get_expr(adbin, adrelid), ''), a.attgenerated::text, ` + UnsentSQL + `, a.attidentity::text,
	coalesce((SELECT objid FROM pg_depend
		WHERE refclassid = 'pg_class'::regclass AND refobjid = adrelid AND refobjsubid = adnum
			AND classid = 'pg_class'::regclass AND deptype = 'a'
			AND pg_get_expr(adbin, adrelid) = format('nextval(%L::regclass)', objid::regclass)
			AND NOT ` + sharedSQL + `), 0),
	` + sequenceOptionsSQL + `,
	coalesce((SELECT a.attcollation::regcollation::text FROM pg_type t
		WHERE t.oid = a.atttypid AND typcollation <> a.attcollation), ''),
	EXISTS (SELECT FROM pg_collation l WHERE l.oid = a.attcollation AND NOT collisdeterministic)
FROM keyed JOIN pg_attribute a ON a.attrelid = keyed.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_attrdef ON adrelid = a.attrelid AND adnum = a.attnum
ORDER BY a.attrelid, a.attnum`

func (d *description) readColumns(ctx context.Context) error {
	var all []TypeRef
	refs := map[*event.Table][]TypeRef{}
	err := dialect.EachRow(ctx, d.q, func(rows *sql.Rows) error {
		var (
			oid, sequence                   int64
			c                               event.Column
			ref                             TypeRef
			inKey                           bool
			expression, generated, identity string
		)
		if err := rows.Scan(&oid, &c.Name, &ref.OID, &ref.Modifier, &inKey, &c.NotNull,
			&expression, &generated, &c.Unsent, &identity, &sequence, &c.Sequence, &c.Collation, &c.Loose); err != nil {
			return err
		}
		switch {
		case generated != "":
			c.Generated, c.Virtual = expression, generated == "v"
		case identity == "a":
			c.Counter, c.Options = true, AlwaysIdentity
		case identity != "" || sequence != 0 && slices.Contains(integerOIDs, ref.OID):
			c.Counter, d.counters[[2]int64{oid, sequence}] = true, true
		default:
			c.Default = expression
		}
		t := d.byOID[oid]
		if inKey {
			t.Key = append(t.Key, len(t.Columns))
		}
		t.Columns, refs[t], all = append(t.Columns, c), append(refs[t], ref), append(all, ref)
		return nil
	}, columnsQuery, d.oids)
	if err != nil {
		return err
	}
	types, err := ResolveTypes(ctx, d.q, all)
	for t, refs := range refs {
		for i, ref := range refs {
			c := &t.Columns[i]
			c.Type = types[ref]
			c.Loose = c.Loose || strings.HasSuffix(c.Type.Base, ".citext")
		}
	}
	return err
}

// integerOIDs are bigint, smallint and integer, the types that a counter can have.
var integerOIDs = []uint32{20, 21, 23}

// namesSQL lists the names of a table's columns with the given numbers.
func namesSQL(table, numbers string) string {
	return `ARRAY(SELECT attname FROM unnest(` + numbers + `) WITH ORDINALITY k(number, place)
		JOIN pg_attribute ON attrelid = ` + table + ` AND attnum = number ORDER BY place)`
}

var indexesQuery = `
SELECT indrelid, x.relname, indisprimary, indisunique, k.oid IS NOT NULL,
	CASE WHEN indexprs IS NULL AND indpred IS NULL AND NOT indisexclusion AND amname = 'btree'
		THEN ` + namesSQL("indrelid", "indkey[0:indnkeyatts-1]") + ` END,
	coalesce(pg_get_constraintdef(k.oid), pg_get_indexdef(indexrelid), ''), format(' %s USING ', indrelid::regclass)
FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_am m ON m.oid = x.relam
LEFT JOIN pg_constraint k ON conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u', 'x')
WHERE indrelid = ANY ($1::oid[]) AND indisvalid
ORDER BY NOT indisprimary, x.relname`

func (d *description) readIndexes(ctx context.Context) error {
	return dialect.EachRow(ctx, d.q, func(rows *sql.Rows) error {
		var (
			oid     int64
			x       event.Index
			onTable string
		)
		if err := rows.Scan(&oid, &x.Name, &x.Primary, &x.Unique, &x.Constraint, pq.Array(&x.Columns), &x.Native, &onTable); err != nil {
			return err
		}
		if _, method, found := strings.Cut(x.Native, onTable); found && !x.Constraint {
			x.Native = "USING " + method
		}
		d.byOID[oid].Indexes = append(d.byOID[oid].Indexes, x)
		return nil
	}, indexesQuery, d.oids)
}

var constraintsQuery = `
SELECT conrelid, conname, coalesce(pg_get_expr(conbin, conrelid), ''),
	` + namesSQL("conrelid", "conkey") + `, coalesce(nspname, ''), coalesce(relname, ''), ` + namesSQL("confrelid", "confkey") + `,
	confdeltype::text, confupdtype::text, condeferrable, condeferred
FROM pg_constraint LEFT JOIN pg_class p ON p.oid = confrelid LEFT JOIN pg_namespace n ON n.oid = relnamespace
WHERE conrelid = ANY ($1::oid[]) AND convalidated AND (contype = 'c' OR contype = 'f' AND conparentid = 0)
ORDER BY conname`

var actions = map[string]event.Action{"c": event.Cascade, "n": event.SetNull, "d": event.SetDefault}

func (d *description) readConstraints(ctx context.Context) error {
	return dialect.EachRow(ctx, d.q, func(rows *sql.Rows) error {
		var (
			oid                       int64
			k                         event.ForeignKey
			check, onDelete, onUpdate string
		)
		if err := rows.Scan(&oid, &k.Name, &check, pq.Array(&k.Columns), &k.Parent.Schema, &k.Parent.Name,
			pq.Array(&k.ParentColumns), &onDelete, &onUpdate, &k.Deferrable, &k.Deferred); err != nil {
			return err
		}
		if t := d.byOID[oid]; check != "" {
			t.Checks = append(t.Checks, event.Check{Name: k.Name, Expression: check})
		} else {
			k.OnDelete, k.OnUpdate = actions[onDelete], actions[onUpdate]
			t.ForeignKeys = append(t.ForeignKeys, k)
		}
		return nil
	}, constraintsQuery, d.oids)
}
