package where

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/expr-lang/expr/ast"

	"github.com/sqlsync-io/sqlsync/event"
)

var comparisons = map[string]func(order int) bool{
	"==": func(order int) bool { return order == 0 },
	"!=": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

var searches = map[string]func(text, part []byte) bool{"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix}

func (c *compiler) binary(n *ast.BinaryNode) (term, error) {
	switch n.Operator {
	case "and", "&&", "or", "||":
		a, b, err := c.operands(n, aCondition, aNumber)
		if n.Operator == "or" || n.Operator == "||" {
			return connect(a, b, true), err
		}
		return connect(a, b, false), err
	case "==", "!=", "<", "<=", ">", ">=":
		return c.comparison(n.Operator, n.Left, n.Right)
	case "in":
		return c.membership(n)
	case "??":
		a, b, err := c.pair(n.Left, n.Right)
		return term{sort: a.sort, untyped: a.untyped, eval: func(row []event.Value) value {
			if v := a.eval(row); v.class != null {
				return v
			}
			return b.eval(row)
		}}, err
	case "+", "-", "*", "/", "%":
		if n.Operator == "*" || n.Operator == "/" {
			if c.products++; c.products > maxProducts {
				return term{}, fmt.Errorf("it multiplies and divides more than %d times", maxProducts)
			}
		}
		a, b, err := c.operands(n, aNumber)
		return combine(a, b, aNumber, func(x, y value) value { return calculate(n.Operator, x, y) }), err
	case "contains", "startsWith", "endsWith":
		a, b, err := c.operands(n, aText, aUUID)
		search := searches[n.Operator]
		return combine(a, b, aCondition, func(x, y value) value { return truth(x.class >= text && y.class >= text && search(x.data, y.data)) }), err
	case "matches":
		return c.match(n)
	}
	return term{}, fmt.Errorf("it cannot use the operator %s here", n.Operator)
}

func (c *compiler) operands(n *ast.BinaryNode, sorts ...sort) (a, b term, err error) {
	if a, err = c.operand(n.Left, sorts...); err == nil {
		b, err = c.operand(n.Right, sorts...)
	}
	return a, b, err
}

// combine makes a term that is NULL where either operand is.
func combine(a, b term, result sort, f func(x, y value) value) term {
	return term{sort: result, eval: func(row []event.Value) value {
		if x, y := a.eval(row), b.eval(row); x.class != null && y.class != null {
			return f(x, y)
		}
		return value{}
	}}
}

// connect makes "or", which one true operand decides, or else "and", which one false operand does.
func connect(a, b term, or bool) term {
	decides := value.isFalse
	if or {
		decides = value.isTrue
	}
	return term{sort: aCondition, eval: func(row []event.Value) value {
		x := a.eval(row)
		if decides(x) {
			return truth(or)
		}
		switch y := b.eval(row); {
		case decides(y):
			return truth(or)
		case x.class == null || y.class == null:
			return value{}
		}
		return truth(!or)
	}}
}

func (c *compiler) comparison(operator string, left, right ast.Node) (term, error) {
	if _, isNil := left.(*ast.NilNode); isNil {
		left, right = right, left
	}
	if _, isNil := right.(*ast.NilNode); isNil && (operator == "==" || operator == "!=") {
		t, err := c.compile(left)
		return term{sort: aCondition, eval: func(row []event.Value) value {
			return truth((t.eval(row).class == null) == (operator == "=="))
		}}, err
	}
	a, b, err := c.pair(left, right)
	holds := comparisons[operator]
	return combine(a, b, aCondition, func(x, y value) value { return truth(holds(compare(x, y))) }), err
}

// pair compiles two nodes whose values must be comparable.
func (c *compiler) pair(left, right ast.Node) (a, b term, err error) {
	if a, err = c.compile(left); err != nil {
		return a, b, err
	}
	if b, err = c.against(a, right); err != nil {
		return a, b, err
	}
	a, err = a.as(b.sort)
	return a, b, err
}

// against compiles a node whose values are compared with a term's.
func (c *compiler) against(a term, node ast.Node) (b term, err error) {
	if b, err = c.compile(node); err != nil {
		return b, err
	}
	if b, err = b.as(a.sort); err != nil {
		return b, err
	}
	if a, err = a.as(b.sort); err != nil || a.sort == b.sort || a.takes(b) || b.takes(a) {
		return b, err
	}
	return b, fmt.Errorf("it compares %s with %s", a, b)
}

func (t term) takes(other term) bool {
	return t.sort == anything || t.untyped || t.sort == aCondition && other.sort == aNumber || t.sort == aUUID && other.sort == aText
}

func (c *compiler) membership(n *ast.BinaryNode) (term, error) {
	if span, ok := n.Right.(*ast.BinaryNode); ok && span.Operator == ".." {
		return c.compile(&ast.BinaryNode{Operator: "and",
			Left:  &ast.BinaryNode{Operator: ">=", Left: n.Left, Right: span.Left},
			Right: &ast.BinaryNode{Operator: "<=", Left: n.Left, Right: span.Right}})
	}
	list, ok := n.Right.(*ast.ArrayNode)
	if !ok {
		return term{}, errors.New("in takes a list, such as [1, 2], or a range, such as 1..9")
	}
	sought, err := c.compile(n.Left)
	items := make([]term, len(list.Nodes))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = c.against(sought, list.Nodes[i])
	}
	return term{sort: aCondition, eval: func(row []event.Value) value {
		v, result := sought.eval(row), truth(false)
		if v.class == null {
			return v
		}
		for i := range items {
			if item := items[i].eval(row); item.class == null {
				result = item
			} else if compare(v, item) == 0 {
				return truth(true)
			}
		}
		return result
	}}, err
}

func (c *compiler) match(n *ast.BinaryNode) (term, error) {
	subject, pattern, err := c.operands(n, aText, aUUID)
	if err != nil {
		return term{}, err
	}
	if pattern.written == nil {
		return term{}, errors.New("matches takes a regular expression in quotes")
	}
	parsed, err := syntax.Parse(*pattern.written, syntax.Perl)
	if err != nil {
		return term{}, err
	}
	if c.regexpSteps += steps(parsed); c.regexpSteps > maxRegexpSteps {
		return term{}, fmt.Errorf("its regular expressions have more than %d steps", maxRegexpSteps)
	}
	expression, err := regexp.Compile(*pattern.written)
	return apply(subject, aCondition, ofText(func(s []byte) value { return truth(expression.Match(s)) })), err
}

// steps estimates the size of a regular expression once its repeats are written out.
func steps(r *syntax.Regexp) int {
	n := 1
	if r.Op == syntax.OpLiteral {
		n = len(r.Rune)
	}
	for _, sub := range r.Sub {
		n += steps(sub)
	}
	return n * max(r.Min, r.Max, 1)
}
