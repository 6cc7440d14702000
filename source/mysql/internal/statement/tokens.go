package statement

import (
	"slices"
	"strings"
)

// The bits of sql_mode that change what a statement means.
const (
	ansiQuotes         = 1 << 2
	bracketQuotes      = 1 << 10 // MariaDB's MSSQL mode
	noBackslashEscapes = 1 << 20
	strictModes        = 3 << 21
	emptyStringIsNull  = 1 << 32 // in MariaDB
)

type kind uint8

const (
	symbol kind = iota
	word        // a keyword, number or bare name
	quoted      // a name in quotes
	literal
)

type token struct {
	kind  kind
	text  string
	depth int    // of parentheses
	value string // of a literal, whose text is empty, so that it gets into no message
}

func (t token) is(texts ...string) bool {
	return t.kind <= word && slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(t.text, text) })
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// tokenize drops comments, but keeps the inside of those that the server executes. (The server
// disarms, before it logs them, those that are for a later version.)
func tokenize(sql string, sqlMode uint64) tokens {
	var all tokens
	depth, executable := 0, false
	for sql != "" {
		switch c := sql[0]; {
		case c <= ' ':
			sql = sql[1:]
		case c == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			_, sql, _ = strings.Cut(sql, "\n")
		case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!"):
			_, sql, _ = strings.Cut(sql, "!")
			sql, executable = strings.TrimLeft(sql, "0123456789"), true
		case strings.HasPrefix(sql, "/*"):
			_, sql, _ = strings.Cut(sql[2:], "*/")
		case executable && strings.HasPrefix(sql, "*/"):
			sql, executable = sql[2:], false
		case c == '`', c == '"' && sqlMode&ansiQuotes != 0, c == '[' && sqlMode&bracketQuotes != 0:
			closing := strings.Replace(sql[:1], "[", "]", 1)
			var name string
			name, sql = cutQuoted(sql, closing[0], false)
			all = append(all, token{kind: quoted, text: strings.ReplaceAll(name, closing+closing, closing), depth: depth})
		case c == '\'', c == '"':
			var inside string
			escapes := sqlMode&noBackslashEscapes == 0
			inside, sql = cutQuoted(sql, c, escapes)
			all = append(all, token{kind: literal, depth: depth, value: unescape(inside, c, escapes)})
		case isWordByte(c):
			end := 1
			for end < len(sql) && isWordByte(sql[end]) {
				end++
			}
			t := token{kind: word, text: sql[:end], depth: depth}
			if len(all) > 0 && all[len(all)-1].is(".") { // even a keyword is a name here
				t.kind = quoted
			}
			all, sql = append(all, t), sql[end:]
		default:
			if c == ')' {
				depth--
			}
			all, sql = append(all, token{kind: symbol, text: sql[:1], depth: depth}), sql[1:]
			if c == '(' {
				depth++
			}
		}
	}
	return all
}

func cutQuoted(sql string, closing byte, escapes bool) (inside, rest string) {
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && escapes, sql[i] == closing && i+1 < len(sql) && sql[i+1] == closing:
			i++
		case sql[i] == closing:
			return sql[1:i], sql[i+1:]
		}
	}
	return sql[1:], ""
}

var escaped = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

func unescape(inside string, quote byte, escapes bool) string {
	var value strings.Builder
	for i := 0; i < len(inside); i++ {
		c := inside[i]
		if (c == quote || c == '\\' && escapes) && i+1 < len(inside) {
			i++
			if special, is := escaped[inside[i]]; is {
				value.WriteString(special)
				continue
			}
		}
		value.WriteByte(inside[i])
	}
	return value.String()
}

// tokens is what is left of a statement.
type tokens []token

// at reports whether one of the words comes next.
func (t tokens) at(words ...string) bool { return len(t) > 0 && t[0].is(words...) }

// take passes the words if all of them come next, in order.
func (t *tokens) take(words ...string) bool {
	for i, w := range words {
		if i >= len(*t) || !(*t)[i].is(w) {
			return false
		}
	}
	*t = (*t)[len(words):]
	return true
}

// skip passes any run of the words.
func (t *tokens) skip(words ...string) {
	for t.at(words...) {
		*t = (*t)[1:]
	}
}

// next passes one token, and returns its text.
func (t *tokens) next() (text string) {
	if len(*t) > 0 {
		text, *t = (*t)[0].text, (*t)[1:]
	}
	return text
}

// index returns the place of the first of the words outside parentheses, or -1.
func (t tokens) index(words ...string) int {
	return slices.IndexFunc(t, func(k token) bool { return k.depth == t[0].depth && k.is(words...) })
}

// cut splits at the first of the words outside parentheses.
func (t tokens) cut(words ...string) (before, after tokens) {
	if i := t.index(words...); i >= 0 {
		return t[:i], t[i+1:]
	}
	return t, nil
}

// has reports whether the words occur in a row.
func (t tokens) has(words ...string) bool {
	for ; len(t) > 0; t = t[1:] {
		if t.take(words...) {
			return true
		}
	}
	return false
}

// name passes a name that may have a database before it.
func (t *tokens) name(database string) Name {
	t.take(".")
	first := t.next()
	if t.take(".") {
		return Name{first, t.next()}
	}
	return Name{database, first}
}

// names lists all that could name a table or routine.
func (t tokens) names(database string) []Name {
	var found []Name
	seen := map[Name]bool{}
	for len(t) > 0 {
		if !t[0].isName() || t[0].kind == word && strings.Trim(t[0].text, "0123456789") == "" {
			t.next()
		} else if name := t.name(database); !seen[name] {
			seen[name], found = true, append(found, name)
		}
	}
	return found
}
