package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// InnoDB's limits, with pages of the default size. The sizes of rows leave room for their headers.
const (
	keyBytes, keyColumns = 3072, 16
	rowBytes, pageBytes  = 65000, 7900
	inlineBytes          = 255 // a column that can be longer may move out of the page
	pointerBytes         = 41  // and then leaves this much behind
	prefixLength         = 255
	shortestKey          = 64 // the least length that is worth giving to a key of unlimited length
)

// exactCollation compares bytes, trailing spaces included.
func exactCollation(engine event.Engine) string {
	if engine == event.MariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

func parseMySQL(declaration string) event.Type {
	t := mysql.ParseType(strings.ToLower(declaration))
	t.Native = declaration
	return t
}

// unsharedCollation matches the collations that only one of MySQL and MariaDB has.
var unsharedCollation = regexp.MustCompile(`0900|1400|nopad|_w2|myanmar|^u.*croatian|gb18030|tolower`)

// adaptMySQL carries a type between MySQL and MariaDB.
func (t *draft) adaptMySQL(c *column) {
	switch native := c.Type.Native; {
	case c.Type.Kind == event.KindJSON, c.Type.Kind == event.KindUUID, strings.HasPrefix(native, "vector"):
		c.to = parseMySQL(mysqlType(t.Engine, c.Type))
	case strings.HasPrefix(native, "inet"):
		c.to = parseMySQL("varchar(45)")
	case native == "geomcollection":
		c.to = parseMySQL("geometrycollection")
	case unsharedCollation.MatchString(c.Collation):
		c.to = parseMySQL(native)
	default:
		c.to, c.collation = c.Type, c.Collation
	}
}

func (c *column) isString() bool { return c.to.Kind == event.KindText || c.to.Kind == event.KindBytes }

var largeType = regexp.MustCompile(`(?i)^(\w*text|\w*blob|json)\b`)

// isLarge reports whether MySQL keeps the column apart from its row, and indexes only a prefix of it.
func (c *column) isLarge() bool { return largeType.MatchString(c.to.Native) }

// unitBytes returns the most bytes that a character takes.
func (c *column) unitBytes() int64 {
	switch {
	case c.to.Kind == event.KindBytes, c.to.Charset == "ascii", strings.HasPrefix(c.to.Charset, "latin"):
		return 1
	case c.to.Charset == "utf8mb3":
		return 3
	}
	return 4
}

// bytes returns at least the room that MySQL sets aside for a column that is not large.
func (c *column) bytes() int64 {
	switch {
	case c.isString():
		return c.to.Size * c.unitBytes()
	case c.to.Kind == event.KindDecimal:
		return c.to.Size/2 + 2
	case c.to.Kind == event.KindInt:
		return c.to.Size / 8
	}
	return 8
}

// fitMySQL changes types until the keys can be indexed, and a row fits.
func (t *draft) fitMySQL() {
	keys := [][]string{t.source.ColumnNames(t.source.Key)}
	for _, x := range t.source.Indexes {
		if x.Primary {
			keys = slices.Insert(keys, 0, x.Columns)
		}
	}
	for _, k := range t.source.ForeignKeys {
		if t.Attached(k.Parent) {
			keys = append(keys, k.Columns)
		}
	}
	for _, key := range keys {
		if !t.family && t.hasColumns(key) {
			t.limitKey(key)
		}
	}
	keyed := slices.Concat(keys...)
	t.shrinkRow(keyed, rowBytes, func(c *column) int64 {
		if c.isLarge() {
			return 12
		}
		return c.bytes() + 2
	})
	t.shrinkRow(keyed, pageBytes, func(c *column) int64 {
		if c.isLarge() || c.bytes() > inlineBytes && !c.inKey {
			return pointerBytes
		}
		return c.bytes() + 1
	})
}

// limitKey shares the room in an index among those of its columns that have no limit.
func (t *draft) limitKey(names []string) {
	room := int64(keyBytes)
	var unlimited []*column
	for _, name := range names {
		switch c := t.column(name); {
		case !c.isLarge():
			room -= c.bytes()
		case c.overridden || c.Type.Size > 0:
			return
		default:
			unlimited = append(unlimited, c)
		}
	}
	if room < int64(len(unlimited))*shortestKey*4 {
		return
	}
	for _, c := range unlimited {
		declaration := "varchar(%d)"
		if c.to.Kind == event.KindBytes {
			declaration = "varbinary(%d)"
		}
		c.to = parseMySQL(fmt.Sprintf(declaration, room/int64(len(unlimited))/c.unitBytes()))
		t.note("The column %q is %s so that it can be a key, and a longer value will hold the listener.", c.Name, c.to.Native)
	}
}

// shrinkRow makes TEXT of the widest texts until the sizes of all columns are within a limit.
func (t *draft) shrinkRow(keyed []string, limit int64, size func(*column) int64) {
	var total int64
	for _, c := range t.columns {
		total += size(c)
	}
	for _, c := range slices.SortedStableFunc(slices.Values(t.columns), func(a, b *column) int { return cmp.Compare(size(b), size(a)) }) {
		if total <= limit || size(c) <= pointerBytes {
			return
		}
		if c.to.Kind == event.KindText && !c.overridden && !slices.Contains(keyed, c.Name) {
			total -= size(c)
			declaration := "text"
			if c.bytes() > mysqlTextBytes {
				declaration = "mediumtext"
			}
			c.to = parseMySQL(declaration)
			total += size(c)
		}
	}
}

// mysqlKeyParts returns the list of an index on the columns, and those of them of which it holds
// only a prefix.
func (t *draft) mysqlKeyParts(names []string) (list string, cut []string) {
	var total, others, texts int64
	for _, name := range names {
		c := t.column(name)
		if total += c.bytes(); c.isLarge() {
			total += keyBytes
		}
		if c.isString() {
			texts++
		} else {
			others += c.bytes()
		}
	}
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = t.Quoter.Name(name)
		if c := t.column(name); total > keyBytes && c.isString() {
			if length := min((keyBytes-others)/texts/c.unitBytes(), prefixLength); c.isLarge() || length < c.to.Size {
				if c.isLarge() {
					length = min(length, c.to.Size/c.unitBytes()) // a TINYTEXT is shorter still
				}
				parts[i], cut = fmt.Sprintf("%s(%d)", parts[i], length), append(cut, name)
			}
		}
	}
	return "(" + strings.Join(parts, ", ") + ")", cut
}

// addMySQLIndex adds an index on whole columns, however long they are.
func (t *draft) addMySQLIndex(x event.Index, essential bool) {
	if len(x.Columns) > keyColumns {
		t.note("The index %q is not unique, and has only its first %d columns.", x.Name, keyColumns)
		x.Columns, x.Primary, x.Unique = x.Columns[:keyColumns], false, false
	}
	list, cut := t.mysqlKeyParts(x.Columns)
	switch {
	case x.Primary && cut == nil:
		t.addMySQLKey(x, "PRIMARY", list, essential)
	case x.Unique && cut == nil:
		t.addMySQLKey(x, "UNIQUE", list, essential)
	default:
		t.addMySQLKey(x, "", list, essential)
	}
	if !x.Unique || cut == nil {
		return
	}
	// A unique prefix would refuse rows that differ later on, so a hash of the whole is unique.
	t.note("The columns %q are too long for one index, so one on their prefixes finds rows and one on their hashes keeps them unique.", x.Columns)
	parts := make([]string, len(x.Columns))
	for i, name := range x.Columns {
		if parts[i] = t.Quoter.Name(name); t.Engine == event.MySQL && slices.Contains(cut, name) {
			parts[i] = "(unhex(sha2(" + parts[i] + ", 256)))"
		}
	}
	list = "(" + strings.Join(parts, ", ") + ")"
	if t.Engine == event.MariaDB {
		list += " USING HASH"
	}
	t.addMySQLKey(event.Index{Name: x.Name + "_hash"}, "UNIQUE", list, false)
}

// addMySQLKey puts in Create the primary key and the index that AUTO_INCREMENT needs, and the
// others in Indexes.
func (t *draft) addMySQLKey(x event.Index, kind, list string, essential bool) {
	leads := !t.counterLed && slices.ContainsFunc(t.columns, func(c *column) bool {
		return c.counts && strings.HasPrefix(list, "("+t.Quoter.Name(c.Name))
	})
	t.counterLed = t.counterLed || leads
	if kind == "PRIMARY" {
		t.declare(indexPiece, "PRIMARY", "PRIMARY KEY "+list)
		return
	}
	name := t.indexName(x.Name)
	definition := strings.TrimSpace(kind + " KEY " + t.Quoter.Name(name) + " " + list)
	if leads {
		t.declare(indexPiece, name, definition)
		return
	}
	t.Indexes = append(t.Indexes, Part{Name: name, Build: "ALTER TABLE " + t.table + " ADD " + definition, Essential: essential})
}
