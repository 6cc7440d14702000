package sqlite

import (
	"regexp"
	"slices"
	"strings"
)

// token is a word, a quoted text, a sign, or a pair of parentheses with all that is between them.
type token struct {
	text   string // "(" for parentheses
	spaced bool   // space or a comment comes before it
	inner  tokens
}

type tokens []token

var tokenPattern = regexp.MustCompile(`(?s)(\s+|--[^\n]*|/\*.*?(?:\*/|$))` +
	`|[xX]?'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|\[[^\]]*\]` +
	`|(?:\d[\d_]*\.?|\.\d)[\d_]*(?:[eE][-+]?\d+)?\w*|[\w$[:^ascii:]]+|.`)

// tokenize splits a statement that SQLite has accepted.
func tokenize(statement string) tokens {
	levels, spaced := []tokens{nil}, false
	for _, match := range tokenPattern.FindAllStringSubmatch(statement, -1) {
		top := len(levels) - 1
		switch text := match[0]; {
		case match[1] != "":
		case text == ")" && top > 0:
			outer := levels[top-1]
			outer[len(outer)-1].inner, levels = levels[top], levels[:top]
		default:
			levels[top] = append(levels[top], token{text: text, spaced: spaced})
			if text == "(" {
				levels = append(levels, nil)
			}
		}
		spaced = match[1] != ""
	}
	return levels[0]
}

func (t token) is(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return SameName(t.text, keyword) })
}

// name removes the quotes from an identifier.
func (t token) name() string {
	if len(t.text) < 2 || !strings.Contains("\"'`[", t.text[:1]) {
		return t.text
	}
	closing := t.text[len(t.text)-1:]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], closing+closing, closing)
}

// at returns an empty token for a place outside the list.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// index returns the place of the first of the keywords outside parentheses, or -1.
func (ts tokens) index(keywords ...string) int {
	return slices.IndexFunc(ts, func(t token) bool { return t.is(keywords...) })
}

// contains reports whether any token matches, at any depth.
func (ts tokens) contains(match func(token) bool) bool {
	return slices.ContainsFunc(ts, func(t token) bool { return match(t) || t.inner.contains(match) })
}

// split cuts at the commas outside parentheses.
func (ts tokens) split() (parts []tokens) {
	for comma := ts.index(","); comma >= 0; comma = ts.index(",") {
		parts, ts = append(parts, ts[:comma]), ts[comma+1:]
	}
	return append(parts, ts)
}

// String returns SQL without comments. It also leaves out the table before a column's name, so
// that an expression holds under any name of its table.
func (ts tokens) String() string {
	var text strings.Builder
	for i, t := range ts {
		if t.spaced && text.Len() > 0 {
			text.WriteByte(' ')
		}
		if t.is(".") || ts.at(i+1).is(".") {
			continue
		}
		text.WriteString(t.text)
		if t.text == "(" {
			text.WriteString(t.inner.String() + ")")
		}
	}
	return text.String()
}

// SameName compares names as SQLite does, which ignores the case of ASCII letters only.
func SameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if lower := a[i] | 0x20; a[i] != b[i] && (lower != b[i]|0x20 || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}

// Folded is the same for all spellings of a name.
func Folded(name string) string {
	letters := []byte(name)
	for i, c := range letters {
		if 'A' <= c && c <= 'Z' {
			letters[i] += 'a' - 'A'
		}
	}
	return string(letters)
}
