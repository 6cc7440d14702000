package postgres

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// firstUserOID is the lowest oid of an object that is not built in.
const firstUserOID = 16384

const columnsQuery = `
SELECT attrelid, attisdropped, attnum, attname, atttypid, atttypmod, a.xmin::text, coalesce(d.oid, 0),
	CASE WHEN attgenerated <> '' AND adbin IS NOT NULL THEN hashtext(adbin::text) ELSE 0 END, ` + pg.UnsentSQL + `,
	CASE WHEN atttypid >= 16384 THEN (
		WITH RECURSIVE inside(id) AS (
			SELECT atttypid UNION SELECT greatest(typelem, typbasetype) FROM inside JOIN pg_type t ON t.oid = id
		) SELECT json_object_agg(e.oid, enumlabel) FROM inside JOIN pg_enum e ON enumtypid = id) END
FROM pg_attribute a LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = ANY ($1::oid[]) AND attnum > 0
ORDER BY attrelid, attnum`

func readColumns(ctx context.Context, conn *pg.Conn, tables []*table) error {
	var (
		oids   pq.Int64Array
		custom []pg.TypeRef
	)
	for _, t := range tables {
		oids, t.drops = append(oids, int64(t.oid())), map[int16]uint32{}
	}
	owners := byOID(tables)
	err := dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var (
			oid     uint32
			dropped bool
			c       column
			labels  []byte
		)
		err := rows.Scan(&oid, &dropped, &c.Number, &c.Name, &c.Type, &c.Modifier, &c.Written, &c.Default, &c.Generated, &c.Unsent, &labels)
		if err == nil && labels != nil {
			err = json.Unmarshal(labels, &c.Labels)
		}
		if err != nil {
			return err
		}
		if t := owners[oid]; dropped {
			t.drops[c.Number] = c.Written
		} else if t.Columns = append(t.Columns, c); c.Type >= firstUserOID {
			custom = append(custom, c.ref())
		}
		return nil
	}, columnsQuery, oids)
	if err != nil || custom == nil {
		return err
	}
	types, err := pg.ResolveTypes(ctx, conn, custom)
	for _, t := range tables {
		for i, c := range t.Columns {
			if resolved, isCustom := types[c.ref()]; isCustom {
				t.Columns[i].Custom = &resolved
			}
		}
	}
	return err
}
