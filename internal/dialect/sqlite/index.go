package sqlite

import (
	"context"
	"database/sql"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Unique is what a unique index compares.
type Unique struct {
	Terms []Term
	// Where is the condition of a partial index.
	Where string
	// Uses lists the places of the columns that the index may depend on.
	Uses    []int
	Primary bool
}

// Term is a column of an index, or else an expression.
type Term struct {
	Column     int // a place in the table, or negative for an expression
	Expression string
	Collation  string
}

type indexEntry struct {
	name, origin, statement string
	unique                  bool
}

func (d *Definition) readIndexes(ctx context.Context, q dialect.Querier, statements map[string]string) error {
	var entries []indexEntry
	err := dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var e indexEntry
		err := rows.Scan(&e.name, &e.origin, &e.unique)
		e.statement = statements[e.name]
		entries = append(entries, e)
		return err
	}, `SELECT name, origin, "unique" FROM pragma_index_list(?) ORDER BY origin <> 'pk', name`, d.Name)
	if err != nil {
		return err
	}
	// A primary key that has no index is the rowid.
	if len(d.Key) == 1 && (len(entries) == 0 || entries[0].origin != "pk") {
		column := &d.Columns[d.Key[0]]
		column.Counter, column.NotNull, column.Default = true, true, ""
		d.Indexes = append(d.Indexes, event.Index{
			Name: d.Name + "_pkey", Columns: []string{column.Name}, Primary: true, Unique: true, Constraint: true,
			Native: "PRIMARY KEY (" + Quoter{}.Name(column.Name) + ")",
		})
	}
	for _, entry := range entries {
		if err := d.readIndex(ctx, q, entry); err != nil {
			return err
		}
	}
	return nil
}

func (d *Definition) readIndex(ctx context.Context, q dialect.Querier, entry indexEntry) error {
	index := event.Index{Name: entry.name, Primary: entry.origin == "pk", Unique: entry.unique, Constraint: entry.origin != "c"}
	unique := Unique{Primary: index.Primary}
	var written []tokens
	var where tokens
	if !index.Constraint {
		all := tokenize(entry.statement)
		all = all[all.index("("):]
		index.Native, written, where = all.String(), all[0].inner.split(), all[min(2, len(all)):]
		unique.Where = where.String()
	}
	ordinary, mentions, declared := where.String() == "", slices.Clone(where), ""
	err := dialect.EachRow(ctx, q, func(rows *sql.Rows) error {
		var term Term
		var descending bool
		if err := rows.Scan(&term.Column, &term.Collation, &descending); err != nil {
			return err
		}
		if term.Column < 0 {
			expression := written[len(unique.Terms)]
			if last := len(expression) - 1; expression[last].is("ASC", "DESC") {
				expression = expression[:last]
			}
			term.Expression, ordinary, mentions = expression.String(), false, append(mentions, expression...)
		} else {
			column := &d.Columns[term.Column]
			index.Columns = append(index.Columns, column.Name)
			declared += ", " + Quoter{}.Name(column.Name)
			if !SameName(term.Collation, collationOf(column)) {
				declared += " COLLATE " + Quoter{}.Name(term.Collation)
				ordinary = ordinary && index.Primary
				column.Loose = column.Loose || index.Primary
			}
			if descending {
				declared += " DESC"
			}
		}
		unique.Terms = append(unique.Terms, term)
		return nil
	}, `SELECT cid, coll, "desc" FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno`, entry.name)
	if err != nil {
		return err
	}
	if index.Primary {
		index.Name, index.Native = d.Name+"_pkey", "PRIMARY KEY ("+declared[2:]+")"
	} else if index.Constraint { // the index's own name starts with sqlite_, which is reserved
		index.Name, index.Native = d.Name+"_key"+entry.name[len("sqlite_autoindex_"+d.Name):], "UNIQUE ("+declared[2:]+")"
	}
	for place, column := range d.Columns {
		if slices.Contains(index.Columns, column.Name) || mentions.contains(func(t token) bool { return SameName(t.name(), column.Name) }) {
			unique.Uses = append(unique.Uses, place)
		}
	}
	if !ordinary {
		index.Columns = nil
	}
	d.Indexes = append(d.Indexes, index)
	if index.Unique {
		d.Uniques = append(d.Uniques, unique)
	}
	return nil
}

func collationOf(column *event.Column) string {
	if column.Collation == "" {
		return "BINARY"
	}
	return token{text: column.Collation}.name()
}
