// Package where tests rows against a filter. The syntax is that of the expr library, whose parser
// reads it. The meaning is SQL's: numbers are exact, and NULL is unknown. A filter has no loops
// and no clock, so its answer depends on the row alone and its cost on its own length.
package where

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
	"golang.org/x/text/unicode/norm"

	"github.com/sqlsync-io/sqlsync/event"
)

// The limits of a filter.
const (
	MaxBytes = 16 << 10
	MaxTerms = 2000
	// maxRegexpSteps bounds the compiled size of all its regular expressions.
	maxRegexpSteps = 2000
	// maxProducts bounds the multiplications and divisions, each of which lengthens its result.
	maxProducts = 16
)

// Filter is a parsed filter, which any goroutine may use.
type Filter struct {
	root ast.Node
	// numbers holds the text of each number, by the place where it starts.
	numbers map[int]string
}

// Parse finds all mistakes that show without a table.
func Parse(text string) (*Filter, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(text), MaxBytes)
	}
	if err := checkComposed(text); err != nil {
		return nil, err
	}
	tokens, err := lexer.Lex(file.NewSource(text))
	if err != nil {
		return nil, syntaxError(err)
	}
	// The parser would round numbers or refuse them, so it sees zeros in their places.
	f, zeroed := &Filter{numbers: map[int]string{}}, []rune(text)
	for _, token := range tokens {
		if token.Kind == lexer.Number {
			f.numbers[token.From] = token.Value
			copy(zeroed[token.From:token.To], []rune(strings.Repeat("0", token.To-token.From)))
		}
	}
	tree, err := parser.Parse(string(zeroed))
	if err != nil {
		return nil, syntaxError(err)
	}
	f.root = tree.Node
	if _, err := f.Bind(nil); err != nil {
		return nil, err
	}
	return f, nil
}

// checkComposed refuses a letter that looks like its usual form, but would not match it.
func checkComposed(text string) error {
	for text != "" {
		letter := text[:norm.NFC.NextBoundaryInString(text, true)]
		if usual := norm.NFC.String(letter); usual != letter {
			return fmt.Errorf("its %q is not composed Unicode (NFC), and texts compare by bytes: write it as %+q, or as %+q if the data has that form", letter, usual, letter)
		}
		text = text[len(letter):]
	}
	return nil
}

func syntaxError(err error) error {
	if placed, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf(`%s at character %d: write it like status == "paid" and total > 10`, placed.Message, placed.From+1)
	}
	return err
}

// Test is a Filter for one definition of a table.
type Test struct {
	// Columns holds the places of the columns that it reads.
	Columns []int
	eval    evaluator
}

// Bind checks the filter against a table's columns and their types.
func (f *Filter) Bind(table *event.Table) (*Test, error) {
	c := &compiler{Filter: f, table: table}
	root, err := c.condition(f.root)
	if err != nil {
		return nil, err
	}
	return &Test{Columns: slices.Compact(slices.Sorted(slices.Values(c.columns))), eval: root.eval}, nil
}

// Matches reports whether the filter is true of a row. Known is false if the row lacks a value
// that the filter reads.
func (t *Test) Matches(row []event.Value) (matches, known bool) {
	for _, column := range t.Columns {
		if row[column].Class == event.Absent {
			return false, false
		}
	}
	return t.eval(row).isTrue(), true
}
