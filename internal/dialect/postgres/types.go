package postgres

import (
	"context"
	"database/sql"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// TypeRef is how the catalog and the log name a column's type.
type TypeRef struct {
	OID      uint32
	Modifier int32
}

const typesQuery = `
WITH RECURSIVE chain(id, modifier, base, base_modifier) AS (
	SELECT id, modifier, id, modifier FROM unnest($1::oid[], $2::int[]) wanted(id, modifier)
	UNION
	SELECT id, modifier, typbasetype, greatest(base_modifier, typtypmod)
	FROM chain JOIN pg_type t ON t.oid = base AND typtype = 'd'
)
SELECT id, modifier, format_type(id, modifier), format_type(base, -1), base_modifier,
	CASE WHEN typtype = 'e' THEN 'enum'
		WHEN base = (SELECT typarray FROM pg_type element WHERE element.oid = t.typelem) THEN 'array'
		WHEN typnamespace = 'pg_catalog'::regnamespace OR typname = 'citext' AND typtype = 'b' THEN typname
		ELSE '' END,
	(SELECT array_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = base)
FROM chain JOIN pg_type t ON t.oid = base AND typtype <> 'd'`

// ResolveTypes maps types to the neutral model. One that no longer exists is KindOther. The
// search_path must be pg_catalog alone, so that names come out qualified.
func ResolveTypes(ctx context.Context, q dialect.Querier, refs []TypeRef) (map[TypeRef]event.Type, error) {
	types := map[TypeRef]event.Type{}
	var ids, modifiers pq.Int64Array
	for _, ref := range refs {
		if _, seen := types[ref]; !seen {
			types[ref] = event.Type{Kind: event.KindOther}
			ids, modifiers = append(ids, int64(ref.OID)), append(modifiers, int64(ref.Modifier))
		}
	}
	return types, dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var (
			ref                  TypeRef
			native, base, family string
			modifier             int64
			labels               []string
		)
		err := rows.Scan(&ref.OID, &ref.Modifier, &native, &base, &modifier, &family, pq.Array(&labels))
		t := neutralType(family, modifier)
		t.Native, t.Base, t.Labels = native, base, labels
		types[ref] = t
		return err
	}, typesQuery, ids, modifiers)
}

var unlimitedTypes = map[string]event.Type{
	"bool":        {Kind: event.KindBool},
	"int2":        {Kind: event.KindInt, Size: 16},
	"int4":        {Kind: event.KindInt, Size: 32},
	"int8":        {Kind: event.KindInt, Size: 64},
	"float4":      {Kind: event.KindFloat, Size: 32},
	"float8":      {Kind: event.KindFloat, Size: 64},
	"numeric":     {Kind: event.KindDecimal},
	"text":        {Kind: event.KindText},
	"varchar":     {Kind: event.KindText},
	"bpchar":      {Kind: event.KindText},
	"name":        {Kind: event.KindText},
	"citext":      {Kind: event.KindText},
	"bytea":       {Kind: event.KindBytes},
	"bit":         {Kind: event.KindBits},
	"varbit":      {Kind: event.KindBits},
	"date":        {Kind: event.KindDate},
	"time":        {Kind: event.KindTime, Scale: 6},
	"timestamp":   {Kind: event.KindTimestamp, Scale: 6},
	"timestamptz": {Kind: event.KindInstant, Scale: 6},
	"uuid":        {Kind: event.KindUUID},
	"json":        {Kind: event.KindJSON},
	"jsonb":       {Kind: event.KindJSON},
	"enum":        {Kind: event.KindEnum},
	"array":       {Kind: event.KindArray},
}

func neutralType(family string, modifier int64) event.Type {
	t, known := unlimitedTypes[family]
	if !known {
		return event.Type{Kind: event.KindOther}
	}
	if modifier < 0 {
		return t
	}
	const header = 4 // the modifiers of text and numeric count a value's length word
	switch t.Kind {
	case event.KindDecimal:
		// The scale is the low eleven bits, with a sign.
		t.Size, t.Scale = (modifier-header)>>16, int(int16((modifier-header)<<5)>>5)
	case event.KindText:
		t.Size, t.Fixed = modifier-header, family == "bpchar"
	case event.KindBits:
		t.Size, t.Fixed = modifier, family == "bit"
	case event.KindTime, event.KindTimestamp, event.KindInstant:
		t.Scale = int(modifier)
	}
	return t
}
