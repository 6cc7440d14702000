package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

const (
	sqlWord       = `[\pL_][\pL\pN_$]*`
	doubleQuoted  = `"(?:[^"]|"")*"`
	backQuoted    = "`(?:[^`]|``)*`"
	standardText  = `'(?:[^']|'')*'`
	postgresWords = `::` + sqlWord + `(?: varying| precision| with(?:out)? time zone)?|(?:USING|COLLATE) (?:` + sqlWord + `|` + doubleQuoted + `)`
)

// Each of these finds, as its first group, what may name a column in the text of an expression.
// The rest of a match is to be passed over: texts, numbers, types, and the names of functions.
var (
	postgresNames = regexp.MustCompile(standardText + `|` + postgresWords + `|\d\w*|` + sqlWord + `\(|(` + sqlWord + `|` + doubleQuoted + `)`)
	mysqlNames    = regexp.MustCompile(`'(?:[^'\\]|\\.|'')*'|(` + backQuoted + `)`)
	sqliteNames   = regexp.MustCompile(standardText + `|\d\w*|` + sqlWord + `\s*\(|(` + sqlWord + `|` + doubleQuoted + `|` + backQuoted + `|\[[^\]]*\])`)
)

// mention is a column's name in a text.
type mention struct {
	column     string
	start, end int
}

func mentions(table *event.Table, text string) (all []mention) {
	names, same := mysqlNames, strings.EqualFold
	switch table.Engine {
	case event.Postgres:
		names, same = postgresNames, func(a, b string) bool { return a == b }
	case event.SQLite:
		names = sqliteNames
	}
	for _, match := range names.FindAllStringSubmatchIndex(text, -1) {
		start, end := match[2], match[3]
		if start < 0 {
			continue
		}
		name := text[start:end]
		if quote := name[:1]; strings.ContainsAny(quote, "\"`[") {
			name = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
		}
		if place := slices.IndexFunc(table.Columns, func(c event.Column) bool { return same(c.Name, name) }); place >= 0 {
			all = append(all, mention{table.Columns[place].Name, start, end})
		}
	}
	return all
}

// Mentioned lists the columns that a text in the SQL of the table's engine uses.
func Mentioned(table *event.Table, text string) (columns []string) {
	for _, m := range mentions(table, text) {
		columns = append(columns, m.column)
	}
	return columns
}

// RenameIn gives the columns in such a text other names. It returns "" if one of them is not kept.
func RenameIn(table *event.Table, text string, rename func(column string) (name string, kept bool)) (_ string, fits bool) {
	quote := `"`
	if table.Engine == event.MySQL || table.Engine == event.MariaDB {
		quote = "`"
	}
	for _, m := range slices.Backward(mentions(table, text)) {
		name, kept := rename(m.column)
		if !kept {
			return "", false
		}
		if name != m.column {
			text = text[:m.start] + quote + strings.ReplaceAll(name, quote, quote+quote) + quote + text[m.end:]
		}
	}
	return text, true
}
