package schema

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sqlsync-io/sqlsync/event"
)

const postgresNameBytes, mysqlNameCharacters = 63, 64

func (t *draft) fits(name string) bool {
	switch {
	case t.Engine == event.Postgres:
		return len(name) <= postgresNameBytes
	case isMySQL(t.Engine):
		return utf8.RuneCountInString(name) <= mysqlNameCharacters
	}
	return true
}

// folded is the same for all names that the target takes for one.
func (t *draft) folded(name string) string {
	if t.Engine == event.Postgres || t.native {
		return name
	}
	return strings.ToLower(name)
}

func (t *draft) checkNames() error {
	const limits = "is too long for the target (63 bytes on PostgreSQL, 64 characters on MySQL and MariaDB)"
	if !t.fits(t.name.Schema) || !t.fits(t.name.Name) {
		return fmt.Errorf("the name %q %s; rename the table", t.name.String(), limits)
	}
	seen := map[string]string{}
	for _, c := range t.source.Columns {
		if !t.fits(c.Name) {
			return fmt.Errorf("the name of column %q %s; rename or exclude the column", c.Name, limits)
		}
		if other, taken := seen[t.folded(c.Name)]; taken {
			return fmt.Errorf("the target cannot tell the names of columns %q and %q apart; rename or exclude one of them", other, c.Name)
		}
		seen[t.folded(c.Name)] = c.Name
	}
	return nil
}

// indexName returns the name of an index. MySQL's belong to their table; the others' to a schema.
func (t *draft) indexName(name string) string {
	if isMySQL(t.Engine) {
		return t.claim("index", name, !strings.EqualFold(name, "PRIMARY"))
	}
	return t.claim("index", name, t.native && t.name.Name == t.source.Name && (t.name == t.source.TableName || t.source.InDefaultSchema()))
}

// constraintName returns the name of a check or foreign key. MySQL's belong to a schema; the
// others' to their table.
func (t *draft) constraintName(name string) string {
	return t.claim("constraint", name, !isMySQL(t.Engine) || t.native && t.name == t.source.TableName)
}

// claim returns the wanted name if it may be kept, fits and is free. Otherwise it makes one that
// no other table has.
func (t *draft) claim(kind, wanted string, keep bool) string {
	if t.Engine == event.Postgres {
		kind = "" // a primary key or unique constraint is both
	}
	name := wanted
	for attempt := 0; !keep || !t.fits(name) || t.names[kind+t.folded(name)]; attempt++ {
		name, keep = t.uniqueName(wanted, attempt), true
	}
	t.names[kind+t.folded(name)] = true
	return name
}

// uniqueName starts with the table's name and the wanted one, as far as they fit, and ends with a
// hash of the whole of both.
func (t *draft) uniqueName(wanted string, attempt int) string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", t.name.Schema, t.name.Name, wanted, attempt))
	suffix := fmt.Sprintf("_%x", hash[:4])
	stem := t.name.Name + "_" + strings.TrimPrefix(wanted, t.name.Name+"_")
	return strings.ToValidUTF8(stem[:min(len(stem), postgresNameBytes-len(suffix))], "") + suffix
}
