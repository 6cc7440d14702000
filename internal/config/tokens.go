package config

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// Inside [ ] and { }, the lexer would take the braces of ${VAR} and the colon of host:port for
// YAML's own. So it sees Unicode's noncharacters in their places.
const hiddenOpen, hiddenClose, hiddenColon = "\uFDD0", "\uFDD1", "\uFDD2"

var (
	wholeVariable = regexp.MustCompile(`\$\{(\w+)\}`)
	// innerColon leaves alone the colon after a quoted key, as in {"a":1}.
	innerColon = regexp.MustCompile(`([^\s"']):([^\s,\[\]{}"'])`)
	unhide     = strings.NewReplacer(hiddenOpen, "{", hiddenClose, "}", hiddenColon, ":")
)

var secretKey = regexp.MustCompile(`^(\w*password|secret|http_token)$`)

// checkComments refuses what looks like a password that YAML would cut short at its "#".
func checkComments(file string, tokens token.Tokens) error {
	secretLine := 0
	for _, t := range tokens {
		switch {
		case t.NextType() == token.MappingValueType && secretKey.MatchString(t.Value):
			secretLine = t.Position.Line
		case t.Type == token.CommentType && t.Position.Line == secretLine && !strings.HasPrefix(t.Value, " ") &&
			t.PreviousType() != token.SingleQuoteType && t.PreviousType() != token.DoubleQuoteType:
			return Place{file, secretLine}.Errorf(`YAML takes "#" for the start of a comment here: quote the value, or put a space after the "#" of a comment`)
		}
	}
	return nil
}

func tokenize(text string) token.Tokens {
	if strings.ContainsAny(text, hiddenOpen+hiddenClose+hiddenColon) {
		return lexer.Tokenize(text)
	}
	text = wholeVariable.ReplaceAllString(text, "$$"+hiddenOpen+"${1}"+hiddenClose)
	for range 2 { // matches do not overlap, as in a:b:c
		text = innerColon.ReplaceAllString(text, "${1}"+hiddenColon+"${2}")
	}
	tokens := lexer.Tokenize(text)
	for _, t := range tokens {
		t.Value = unhide.Replace(t.Value)
	}
	return tokens
}
