package schema

import (
	"regexp"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

type tokenKind int

const (
	endToken  tokenKind = iota
	wordToken           // a keyword, a bare name or an operator
	nameToken           // a quoted name
	textToken
	numberToken
)

type token struct {
	kind tokenKind
	text string // without quotes
}

var nextToken = regexp.MustCompile(`^\s*(?:(?:_utf8mb[34]|_latin1|_ascii|[bB])?('(?:[^']|'')*')|("(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" +
	`)|(\d+(?:\.\d+)?)\b|([A-Za-z_]\w*|::|<>|!=|<=|>=|==|--|[-+*=<>(),.\[\]]))`)

// bracketedName is SQLite's third way to quote a name.
var bracketedName = regexp.MustCompile(`^\s*\[([^\]]*)\]`)

// tokenize cuts an expression into tokens. It returns nil if there is any that it does not know.
func tokenize(engine event.Engine, sql string) (tokens []token) {
	unquote := func(quoted string) string {
		quote := quoted[:1]
		return strings.ReplaceAll(quoted[1:len(quoted)-1], quote+quote, quote)
	}
	for sql = strings.TrimSpace(sql); sql != ""; {
		if match := bracketedName.FindStringSubmatch(sql); match != nil && engine == event.SQLite {
			tokens, sql = append(tokens, token{nameToken, match[1]}), sql[len(match[0]):]
			continue
		}
		match := nextToken.FindStringSubmatch(sql)
		switch {
		case match == nil, isMySQL(engine) && strings.Contains(match[1], `\`):
			return nil
		case match[1] != "":
			tokens = append(tokens, token{textToken, unquote(match[1])})
		case match[2] != "":
			tokens = append(tokens, token{nameToken, unquote(match[2])})
		case match[3] != "":
			tokens = append(tokens, token{numberToken, match[3]})
		default:
			tokens = append(tokens, token{wordToken, match[4]})
		}
		sql = sql[len(match[0]):]
	}
	return tokens
}
