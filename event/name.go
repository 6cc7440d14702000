package event

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// OwnPrefix starts the names of sqlsync's own tables, which are never replicated.
const OwnPrefix = "sqlsync_"

// TableName names a table. Schema is empty in SQLite and in the database of a MySQL URL.
type TableName struct {
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
}

func (n TableName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Compare orders names by schema, then name.
func (n TableName) Compare(other TableName) int {
	return cmp.Or(cmp.Compare(n.Schema, other.Schema), cmp.Compare(n.Name, other.Name))
}

// InDefaultSchema reports whether a bare name means this table.
func (n TableName) InDefaultSchema() bool { return n.Schema == "" || n.Schema == "public" }

// Pattern selects tables by "name" or "schema.name". A star matches any text. Within double
// quotes, stars and dots are themselves, and two double quotes are one.
type Pattern struct {
	text         string
	schema, name *regexp.Regexp
	literal      TableName
	wild         bool
	optional     bool
}

var patternToken = regexp.MustCompile(`"(?:[^"]|"")*"|[^".*]+|.`)

// ParsePattern reads a pattern.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: text}
	invalid := fmt.Errorf(`%q is not a table name: write name or schema.name, with double quotes around a part that holds a dot`, text)
	compile := func(expression string) *regexp.Regexp { return regexp.MustCompile("(?s)^" + expression + "$") }
	if !utf8.ValidString(text) {
		return Pattern{}, invalid
	}
	expression := ""
	for _, token := range patternToken.FindAllString(text, -1) {
		switch {
		case token == `"`, token == "." && (p.schema != nil || expression == ""):
			return Pattern{}, invalid
		case token == ".":
			p.schema, expression = compile(expression), ""
			p.literal = TableName{Schema: p.literal.Name}
		case token == "*":
			p.wild = true
			expression += ".*"
			p.literal.Name += token
		default:
			if token[0] == '"' {
				token = strings.ReplaceAll(token[1:len(token)-1], `""`, `"`)
			}
			expression += regexp.QuoteMeta(token)
			p.literal.Name += token
		}
	}
	if expression == "" {
		return Pattern{}, invalid
	}
	p.name = compile(expression)
	return p, nil
}

func (p Pattern) String() string { return p.text }

// Literal returns the pattern's parts without quotes, and whether they name just one table.
func (p Pattern) Literal() (name TableName, exact bool) { return p.literal, !p.wild }

// Optional returns the same pattern, for a table that need not exist.
func (p Pattern) Optional() Pattern {
	p.optional = true
	return p
}

// IsOptional reports whether the pattern came from Optional.
func (p Pattern) IsOptional() bool { return p.optional }

// Matches reports whether the pattern selects the table.
func (p Pattern) Matches(table TableName) bool {
	inSchema := table.InDefaultSchema()
	if p.schema != nil {
		inSchema = p.schema.MatchString(table.Schema)
	}
	return inSchema && p.name.MatchString(table.Name) && !strings.HasPrefix(table.Name, OwnPrefix)
}

// Selection is the tables that any of its patterns selects.
type Selection []Pattern

// Matches reports whether the selection holds the table.
func (s Selection) Matches(table TableName) bool {
	return slices.ContainsFunc(s, func(p Pattern) bool { return p.Matches(table) })
}

// Names reports whether the selection names the table outright, not through a star.
func (s Selection) Names(table TableName) bool {
	return slices.ContainsFunc(s, func(p Pattern) bool { return !p.wild && p.Matches(table) })
}

// Pattern returns the pattern that selects just this table.
func (n TableName) Pattern() Pattern {
	quote := func(part string) string { return `"` + strings.ReplaceAll(part, `"`, `""`) + `"` }
	exactly := func(part string) *regexp.Regexp {
		return regexp.MustCompile("(?s)^" + regexp.QuoteMeta(strings.ToValidUTF8(part, "\uFFFD")) + "$")
	}
	p := Pattern{text: quote(n.Name), name: exactly(n.Name), literal: n}
	if n.Schema != "" {
		p.text, p.schema = quote(n.Schema)+"."+p.text, exactly(n.Schema)
	}
	return p
}
