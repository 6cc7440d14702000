package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// Overrides give declarations, in the target's SQL, in the place of the designed types.
type Overrides struct {
	// Types is keyed by a source's type, with its limits ("tinyint(1)") or without ("tinyint").
	Types map[string]string `yaml:"types" doc:"From a source's type to a declaration in the target's SQL."`
	// Columns is keyed by "table.column" or "schema.table.column", and wins over Types.
	Columns map[string]string `yaml:"columns" doc:"From table.column to a declaration in the target's SQL."`
}

var typeLimits = regexp.MustCompile(`\s*\(.*\)`)

// postgresAliases are the short names of types that the catalog spells out.
var postgresAliases = map[string]string{
	"smallint": "int2", "integer": "int", "bigint": "int8", "real": "float4", "double precision": "float8",
	"boolean": "bool", "numeric": "decimal", "character varying": "varchar", "bpchar": "char", "bit varying": "varbit",
	"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
	"time without time zone": "time", "time with time zone": "timetz",
}

func (o Overrides) find(table event.TableName, c event.Column) (declaration string, found bool) {
	if declaration, found = o.Columns[table.String()+"."+c.Name]; found {
		return declaration, true
	}
	if declaration, found = o.Columns[table.Name+"."+c.Name]; found && table.InDefaultSchema() {
		return declaration, true
	}
	native, base := c.Type.Native, c.Type.Base
	for _, name := range []string{native, typeLimits.ReplaceAllString(native, ""), strings.TrimPrefix(native, "public."), base, postgresAliases[base]} {
		for _, key := range slices.Sorted(maps.Keys(o.Types)) {
			if name != "" && strings.EqualFold(key, name) {
				return o.Types[key], true
			}
		}
	}
	return "", false
}
