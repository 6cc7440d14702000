package postgres

import (
	"context"
	"database/sql"
	"strings"

	"github.com/lib/pq"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	pg "github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

// A table is read in up to mostParts ranges of at least partBytes.
const (
	partBytes = 16 << 20
	mostParts = 64
)

// heap is a table or partition that holds rows.
type heap struct {
	heapFile
	from          string
	bytes, blocks int64
}

type heapFile struct {
	Table uint32 `json:"table"`
	File  uint32 `json:"file"`
}

// spans covers the heap at its present size, beyond which no row of the snapshot lies.
func (h heap) spans() []blockSpan {
	spans := make([]blockSpan, max(min(h.bytes/partBytes, mostParts), 1))
	for i := range spans {
		spans[i] = blockSpan{heapFile: h.heapFile, Block: h.blocks * int64(i) / int64(len(spans)), Before: h.blocks * int64(i+1) / int64(len(spans))}
	}
	return spans
}

// storageQuery lists what holds each table's rows. The catalog's rows are those of the snapshot,
// while its functions see the present. A rewrite or truncation would leave the snapshot an empty
// table, and a partition that was detached would be missing from one that is read whole.
const storageQuery = `
WITH RECURSIVE tree(place, root, id) AS (
	SELECT place, c.oid, c.oid FROM unnest($1::text[], $2::text[]) WITH ORDINALITY wanted(schema, name, place)
	JOIN pg_namespace n ON nspname = schema::name JOIN pg_class c ON relnamespace = n.oid AND relname = name::name
	UNION ALL
	SELECT place, root, inhrelid FROM tree JOIN pg_class c ON c.oid = id AND relkind = 'p' JOIN pg_inherits ON inhparent = id
)
SELECT place - 1, format('%I.%I', nspname, relname), id, relfilenode, relkind = 'p',
	coalesce(relkind <> 'f' AND has_table_privilege(id, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AND NOT row_security_active(id), false),
	coalesce(pg_relation_size(id), 0), current_setting('block_size')::int,
	coalesce(pg_relation_filenode(id), 0) = relfilenode
		AND (pg_identify_object(c.tableoid, id, 0)).identity IS NOT DISTINCT FROM format('%I.%I', nspname, relname)
		AND (id = root OR root IN (SELECT pg_partition_ancestors(id)))
FROM tree JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace
ORDER BY place, id`

// lock lets go of all tables whenever it has to wait for one, sooner than the server looks for a
// deadlock, whose victim could be a migration.
func (v *snapshot) lock(ctx context.Context, tables []string) error {
	const tries = 40
	attempt := "SAVEPOINT locks; SET LOCAL lock_timeout = '250ms'; LOCK TABLE " + strings.Join(tables, ", ") +
		" IN ACCESS SHARE MODE; SET LOCAL lock_timeout = '10s'; RELEASE SAVEPOINT locks"
	_, err := v.anchor.ExecContext(ctx, attempt)
	for try := 1; try < tries && pg.Code(err) == lockNotAvailable; try++ {
		_, err = v.anchor.ExecContext(ctx, "ROLLBACK TO SAVEPOINT locks; RELEASE SAVEPOINT locks;"+attempt)
	}
	return err
}

func (v *snapshot) lockAndSplit(ctx context.Context) error {
	if len(v.tables) == 0 {
		return nil
	}
	var schemas, names pq.StringArray
	var quoted []string
	for _, t := range v.tables {
		schemas, names, quoted = append(schemas, t.Schema), append(names, t.Name), append(quoted, pg.Quoter.Table(t.TableName))
	}
	if err := v.lock(ctx, quoted); err != nil {
		return err
	}
	whole := map[int]bool{}
	v.heaps = map[event.TableName][]heap{}
	err := dialect.EachRow(ctx, v.anchor, func(rows *sql.Rows) error {
		var (
			place                            int
			name                             string
			file                             heapFile
			size, blockSize                  int64
			partitioned, readable, unchanged bool
		)
		if err := rows.Scan(&place, &name, &file.Table, &file.File, &partitioned, &readable, &size, &blockSize, &unchanged); err != nil {
			return err
		}
		if !unchanged {
			return errOvertaken
		}
		if !partitioned {
			table := v.tables[place].TableName
			h := heap{file, "ONLY " + name, size, size / blockSize}
			v.parts[table], v.heaps[table] = append(v.parts[table], h.parts()...), append(v.heaps[table], h)
			whole[place] = whole[place] || !readable
		}
		return nil
	}, storageQuery, schemas, names)
	for place, t := range v.tables {
		if whole[place] || v.parts[t.TableName] == nil {
			v.parts[t.TableName] = []string{quoted[place]}
			delete(v.heaps, t.TableName)
		}
	}
	return err
}

// parts returns what follows FROM for each range of blocks.
func (h heap) parts() (parts []string) {
	spans := h.spans()
	if len(spans) == 1 {
		return []string{h.from}
	}
	for _, span := range spans {
		parts = append(parts, h.from+span.condition())
	}
	return parts
}
