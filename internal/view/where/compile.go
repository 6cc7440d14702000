package where

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/sqlsync-io/sqlsync/event"
)

type evaluator func(row []event.Value) value

// term is a compiled part of a filter.
type term struct {
	eval evaluator
	sort sort
	// label names it in errors.
	label string
	// written is set for a text in quotes, which takes the sort of what it is compared with.
	written *string
	// untyped marks a SQLite column that commonly holds numbers or texts, whatever it declares.
	untyped bool
}

func constant(v value, of sort, label string) term {
	return term{eval: func([]event.Value) value { return v }, sort: of, label: label}
}

func (t term) String() string {
	if t.label == "" {
		return string(t.sort)
	}
	return fmt.Sprintf("%s (%s)", t.label, t.sort)
}

// compiler turns a filter's tree into terms. Without a table, any name is a column of any sort.
type compiler struct {
	*Filter
	table   *event.Table
	columns []int

	terms, products, regexpSteps int
}

func (c *compiler) compile(node ast.Node) (term, error) {
	if c.terms++; c.terms > MaxTerms {
		return term{}, fmt.Errorf("it has more than %d terms", MaxTerms)
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return term{}, errors.New("nil can only follow == or !=")
	case *ast.BoolNode:
		return constant(truth(n.Value), aCondition, n.String()), nil
	case *ast.IntegerNode:
		written := c.numbers[n.Location().From]
		v, err := parseNumber(written)
		return constant(v, aNumber, written), err
	case *ast.StringNode:
		t := constant(readText([]byte(n.Value)), aText, fmt.Sprintf("%.40q", n.Value))
		t.written = &n.Value
		return t, nil
	case *ast.IdentifierNode:
		return c.column(n.Value)
	case *ast.MemberNode:
		env, _ := n.Node.(*ast.IdentifierNode)
		if name, ok := n.Property.(*ast.StringNode); ok && env != nil && env.Value == "$env" {
			return c.column(name.Value)
		}
		return term{}, errors.New(`it cannot look inside a value: name a column alone, or as $env["its name"]`)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.BuiltinNode:
		return c.call(n.Name, n.Arguments)
	case *ast.CallNode:
		return c.call(n.Callee.String(), nil)
	}
	return term{}, errors.New("it may hold only columns, constants, operators and functions: see docs/options.md")
}

// operand compiles a node that must have one of the sorts.
func (c *compiler) operand(node ast.Node, sorts ...sort) (term, error) {
	t, err := c.compile(node)
	if err == nil && t.sort != anything && !t.untyped && !slices.Contains(sorts, t.sort) {
		err = fmt.Errorf("it has %s where %s is needed", t, sorts[0])
	}
	return t, err
}

// condition also takes a number, which is how MySQL and SQLite store truths.
func (c *compiler) condition(node ast.Node) (term, error) {
	return c.operand(node, aCondition, aNumber)
}

func (c *compiler) column(name string) (term, error) {
	t := term{sort: anything, label: fmt.Sprintf("column %.80q", name)}
	if strings.EqualFold(name, "null") && (c.table == nil || c.table.ColumnIndex(name) < 0) {
		return t, errors.New("NULL is written nil")
	}
	if c.table == nil {
		return t, nil
	}
	place := c.table.ColumnIndex(name)
	if place < 0 {
		return t, fmt.Errorf("there is no %s: correct the name, or put a text in double quotes", t.label)
	}
	column := c.table.Columns[place]
	if column.Unsent {
		return t, fmt.Errorf("%s is generated, and the source does not log it: test the columns that it is made of", t.label)
	}
	c.columns = append(c.columns, place)
	of, read := reading(column.Type)
	t.sort, t.untyped = of, c.table.Engine == event.SQLite && (of == aMoment || of == aClock || of == aCondition)
	t.eval = func(row []event.Value) value {
		switch v := row[place]; v.Class {
		case event.Null:
			return value{}
		case event.Plain:
			return read(v.Data)
		default:
			return readStored(v, of)
		}
	}
	return t, nil
}

func (c *compiler) unary(n *ast.UnaryNode) (term, error) {
	if n.Operator == "not" || n.Operator == "!" {
		t, err := c.condition(n.Node)
		return apply(t, aCondition, func(v value) value { return truth(!v.isTrue()) }), err
	}
	t, err := c.operand(n.Node, aNumber)
	if err != nil || n.Operator == "+" {
		return t, err
	}
	if _, literal := n.Node.(*ast.IntegerNode); literal {
		return constant(negate(t.eval(nil)), aNumber, "-"+t.label), nil
	}
	return apply(t, aNumber, negate), nil
}

// apply makes a term that is NULL where its operand is.
func apply(t term, result sort, f func(value) value) term {
	return term{sort: result, eval: func(row []event.Value) value {
		if v := t.eval(row); v.class != null {
			return f(v)
		}
		return value{}
	}}
}

// ofText makes a function give NULL for a number, which a SQLite column may hold.
func ofText(f func([]byte) value) func(value) value {
	return func(v value) value {
		if v.class < text {
			return value{}
		}
		return f(v.data)
	}
}

var functions = map[string]struct {
	takes, gives sort
	call         func(value) value
}{
	"lower": {aText, aText, ofText(func(s []byte) value { return readText(bytes.ToLower(s)) })},
	"upper": {aText, aText, ofText(func(s []byte) value { return readText(bytes.ToUpper(s)) })},
	"trim":  {aText, aText, ofText(func(s []byte) value { return readText(bytes.TrimSpace(s)) })},
	"len":   {aText, aNumber, ofText(func(s []byte) value { return value{class: number, small: int64(utf8.RuneCount(s))} })},
	"abs": {aNumber, aNumber, func(v value) value {
		if compare(v, value{class: number}) < 0 {
			return negate(v)
		}
		return v
	}},
}

func (c *compiler) call(name string, arguments []ast.Node) (term, error) {
	f, known := functions[name]
	switch {
	case name == "now":
		return term{}, errors.New("it cannot use now(), since no change tells that a row has grown old: compare with a fixed time")
	case !known && name != "date":
		return term{}, fmt.Errorf("there is no function %.40q: use lower, upper, trim, len, abs or date", name)
	case len(arguments) != 1:
		return term{}, fmt.Errorf("%s takes one argument", name)
	case known:
		t, err := c.operand(arguments[0], f.takes)
		return apply(t, f.gives, f.call), err
	}
	t, err := c.compile(arguments[0])
	if err != nil || t.written == nil {
		return t, errors.New("date takes a text in quotes")
	}
	return t.as(aMoment)
}

// as reads a text in quotes as a value of another sort. It leaves other terms alone.
func (t term) as(of sort) (term, error) {
	if t.written == nil || of != aMoment && of != aClock && of != aUUID {
		return t, nil
	}
	v, ok := readAs(of, []byte(*t.written))
	if !ok {
		return t, fmt.Errorf(`%s is not %s: write ISO 8601, as in "2025-01-31", "2025-01-31T09:30:00Z" or "09:30:00"`, t.label, of)
	}
	return constant(v, of, t.label), nil
}
