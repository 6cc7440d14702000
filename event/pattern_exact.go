package event

import (
	"regexp"
	"strings"
)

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
