package mysql

import (
	"slices"
	"strings"
)

// split cuts SQL that the server printed at each separator outside quotes and parentheses, and
// leaves out empty parts.
func split(sql string, separators string) (parts []string) {
	var quote byte
	depth, start := 0, 0
	cut := func(end int) {
		if part := strings.TrimSpace(sql[start:end]); part != "" {
			parts = append(parts, part)
		}
		start = end + 1
	}
	for i := 0; i < len(sql); i++ {
		switch c := sql[i]; {
		case quote == '\'' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '`':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && strings.IndexByte(separators, c) >= 0:
			cut(i)
		}
	}
	cut(len(sql))
	return parts
}

// words is a definition cut at spaces. A quoted text or a list in parentheses is one word.
type words []string

func wordsOf(sql string) words { return split(sql, " \n") }

// from returns the words after the first occurrence of a phrase, and nil if there is none.
func (w words) from(phrase ...string) words {
	for i := len(phrase); i <= len(w); i++ {
		if slices.Equal(w[i-len(phrase):i], phrase) {
			return w[i:]
		}
	}
	return nil
}

func (w words) has(phrase ...string) bool { return w.from(phrase...) != nil }

// after returns the word that follows a phrase, or "".
func (w words) after(phrase ...string) string {
	if rest := w.from(phrase...); len(rest) > 0 {
		return rest[0]
	}
	return ""
}

// list returns the place of the first word in parentheses, or -1.
func (w words) list() int {
	return slices.IndexFunc(w, func(word string) bool { return word[0] == '(' })
}

func (w words) String() string { return strings.Join(w, " ") }

// inside takes off the quotes or parentheses around a word.
func inside(word string) string {
	if len(word) < 2 {
		return ""
	}
	return word[1 : len(word)-1]
}

func unquoteName(word string) string { return strings.ReplaceAll(inside(word), "``", "`") }

func unquoteNames(list string) []string {
	names := split(inside(list), ",")
	for i, name := range names {
		names[i] = unquoteName(name)
	}
	return names
}

var unescaper = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r", `\Z`, "\x1a")

func unquoteText(word string) string { return unescaper.Replace(inside(word)) }
