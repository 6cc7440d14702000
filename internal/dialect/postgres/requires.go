package postgres

import (
	"context"
	"database/sql"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// requirementsQuery walks pg_depend from the tables, whose catalog it gives as 0, and returns each
// edge with the definition of what it leads to. Arrays, functions and the members of an extension
// have none: they only lead on. Numbers below 16384 belong to objects that every database has.
const requirementsQuery = `
WITH RECURSIVE edge(catalog, id, to_catalog, to_id) AS (
	SELECT NULL::oid, NULL::oid, 0::oid, unnest($1::oid[])
	UNION
	SELECT to_catalog, to_id, needed.* FROM edge, LATERAL (
		SELECT coalesce(nullif(to_catalog, 0), 'pg_class'::regclass::oid), to_id
		UNION ALL SELECT tableoid, oid FROM pg_attrdef WHERE to_catalog = 0 AND adrelid = to_id
		UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE to_catalog = 0 AND conrelid = to_id AND contype IN ('c', 'x')
		UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE to_catalog = 0 AND indrelid = to_id
		UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE to_catalog = 'pg_type'::regclass AND contypid = to_id
		UNION ALL SELECT 'pg_class'::regclass, typrelid FROM pg_type WHERE to_catalog = tableoid AND oid = to_id AND typtype = 'c'
	) part(catalog, id), LATERAL (
		SELECT refclassid, refobjid FROM pg_depend
		WHERE classid = part.catalog AND objid = part.id AND refobjid >= 16384
			AND (refclassid = ANY ('{pg_type,pg_collation,pg_opclass,pg_proc,pg_operator,pg_extension}'::regclass[])
				OR refclassid = 'pg_class'::regclass AND (SELECT relkind = 'S' FROM pg_class WHERE oid = refobjid))
		OFFSET 0
	) needed
)
SELECT catalog, id, to_catalog, to_id, coalesce(nspname, ''), coalesce(test, ''), coalesce(definition, '')
FROM edge LEFT JOIN LATERAL (
	SELECT extnamespace, format('SELECT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = %L)', extname),
		format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %s', extname, extnamespace::regnamespace)
	FROM pg_extension WHERE tableoid = to_catalog AND oid = to_id

	UNION ALL
	SELECT relnamespace, format('SELECT pg_catalog.to_regclass(%L) IS NOT NULL', oid::regclass),
		format('CREATE SEQUENCE %s AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s%s', oid::regclass,
			seqtypid::regtype, seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN ' CYCLE' END)
	FROM pg_class c JOIN pg_sequence ON seqrelid = oid WHERE c.tableoid = to_catalog AND oid = to_id

	UNION ALL
	SELECT collnamespace, format('SELECT pg_catalog.to_regcollation(%L) IS NOT NULL', oid::regcollation),
		format('CREATE COLLATION %s (%s)', oid::regcollation, concat_ws(', ',
			'provider = ' || CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
			CASE WHEN collprovider = 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
				ELSE format('locale = %L', coalesce(by_name->>'colllocale', by_name->>'colliculocale', collcollate::text)) END,
			'rules = ' || quote_literal(by_name->>'collicurules'), 'deterministic = ' || collisdeterministic))
	FROM pg_collation l, to_jsonb(l) by_name WHERE l.tableoid = to_catalog AND oid = to_id

	UNION ALL
	SELECT typnamespace, format('SELECT pg_catalog.to_regtype(%L) IS NOT NULL', t.oid::regtype), CASE typtype
		WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
			(SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
		WHEN 'd' THEN concat('CREATE DOMAIN ', t.oid::regtype, ' AS ', format_type(typbasetype, typtypmod),
			(SELECT ' COLLATE ' || t.typcollation::regcollation FROM pg_type b WHERE b.oid = t.typbasetype AND b.typcollation <> t.typcollation),
			' DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN ' NOT NULL' END,
			(SELECT string_agg(format(' CONSTRAINT %I %s', conname, pg_get_constraintdef(k.oid)), '' ORDER BY conname)
				FROM pg_constraint k WHERE contypid = t.oid AND contype = 'c' AND convalidated))
		WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype,
			(SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
				' COLLATE ' || nullif(attcollation, b.typcollation)::regcollation), ', ' ORDER BY attnum)
			FROM pg_attribute JOIN pg_type b ON b.oid = atttypid WHERE attrelid = t.typrelid AND attnum > 0))
		WHEN 'r' THEN (SELECT format('CREATE TYPE %s AS RANGE (%s)', t.oid::regtype, concat_ws(', ',
				'subtype = ' || rngsubtype::regtype, 'multirange_type_name = ' || rngmultitypid::regtype,
				'collation = ' || nullif(rngcollation, 0)::regcollation,
				(SELECT format('subtype_opclass = %s.%I', opcnamespace::regnamespace, opcname)
					FROM pg_opclass WHERE oid = rngsubopc AND NOT opcdefault)))
			FROM pg_range WHERE rngtypid = t.oid) END
	FROM pg_type t WHERE t.tableoid = to_catalog AND t.oid = to_id
		AND NOT EXISTS (SELECT FROM pg_class WHERE oid = typrelid AND relkind <> 'c')
) object(namespace, test, definition)
	ON NOT EXISTS (SELECT FROM pg_depend WHERE classid = to_catalog AND objid = to_id AND deptype = 'e')
LEFT JOIN pg_namespace n ON n.oid = namespace
WHERE catalog IS NOT NULL
ORDER BY to_id`

func (d *description) readRequirements(ctx context.Context) error {
	type node struct{ catalog, id int64 }
	needs := map[node][]node{}
	objects := map[node]event.Object{}
	err := dialect.EachRow(ctx, d.q, func(rows *sql.Rows) error {
		var (
			from, to node
			object   event.Object
		)
		err := rows.Scan(&from.catalog, &from.id, &to.catalog, &to.id, &object.Schema, &object.Exists, &object.Create)
		if !d.counters[[2]int64{from.id, to.id}] {
			needs[from], objects[to] = append(needs[from], to), object
		}
		return err
	}, requirementsQuery, d.oids)
	for oid, t := range d.byOID {
		seen := map[node]bool{}
		var visit func(node)
		visit = func(n node) {
			if seen[n] {
				return
			}
			seen[n] = true
			for _, needed := range needs[n] {
				visit(needed)
			}
			if objects[n].Create != "" {
				t.Requires = append(t.Requires, objects[n])
			}
		}
		visit(node{id: oid})
	}
	return err
}
