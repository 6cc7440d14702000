package schema

import (
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// parser translates the few expressions that mean the same on source and target. Anything else
// makes it fail, after which its results mean nothing.
type parser struct {
	*draft
	tokens []token
	failed bool
}

// translate returns an expression of the source in the target's SQL.
func (t *draft) translate(expression string) (term, bool) {
	p := parser{draft: t, tokens: tokenize(t.source.Engine, expression)}
	result := p.disjunction()
	return result, !p.failed && len(p.tokens) == 0
}

func (p *parser) require(condition bool) {
	if !condition {
		p.failed, p.tokens = true, nil
	}
}

func (p *parser) next() (first token) {
	if len(p.tokens) > 0 {
		first, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return first
}

// take consumes the next token if it is one of the words, and returns that word or "".
func (p *parser) take(words ...string) string {
	if len(p.tokens) == 0 || p.tokens[0].kind != wordToken || !slices.Contains(words, strings.ToUpper(p.tokens[0].text)) {
		return ""
	}
	return strings.ToUpper(p.next().text)
}

func (p *parser) accept(word string) bool { return p.take(word) != "" }

func (p *parser) expect(word string) { p.require(p.accept(word)) }

// chain reads operands with any of the operators between them.
func (p *parser) chain(operand func() term, join func(term, string, term) term, operators ...string) term {
	left := operand()
	for operator := p.take(operators...); operator != ""; operator = p.take(operators...) {
		left = join(left, operator, operand())
	}
	return left
}

func (p *parser) disjunction() term { return p.chain(p.conjunction, p.logic, "OR") }
func (p *parser) conjunction() term { return p.chain(p.negation, p.logic, "AND") }
func (p *parser) sum() term         { return p.chain(p.product, p.arithmetic, "+", "-") }
func (p *parser) product() term     { return p.chain(p.signed, p.arithmetic, "*") }

func (p *parser) negation() term {
	if p.accept("NOT") {
		return p.not(p.negation())
	}
	return p.predicate()
}

func (p *parser) predicate() term {
	left := p.sum()
	if operator := p.take("=", "==", "<>", "!=", "<", "<=", ">", ">="); operator != "" {
		switch {
		case operator == "=" && p.accept("ANY"):
			return p.in(left, p.array())
		case operator == "<>" && p.accept("ALL"):
			return p.not(p.in(left, p.array()))
		}
		return p.compare(left, strings.NewReplacer("==", "=", "!=", "<>").Replace(operator), p.sum())
	}
	is, negated := p.accept("IS"), p.accept("NOT")
	switch {
	case is:
		p.expect("NULL")
		left = condition(left.sql + " IS NULL")
	case p.accept("IN"):
		p.expect("(")
		left = p.in(left, p.list(")"))
	case p.accept("BETWEEN"):
		low := p.compare(left, ">=", p.sum())
		p.expect("AND")
		left = p.logic(low, "AND", p.compare(left, "<=", p.sum()))
	default:
		p.require(!negated)
	}
	if negated {
		return p.not(left)
	}
	return left
}

func (p *parser) list(end string) []term {
	items := []term{p.sum()}
	for p.accept(",") {
		items = append(items, p.sum())
	}
	p.expect(end)
	return items
}

// array reads the list into which PostgreSQL turns that of IN.
func (p *parser) array() (items []term) {
	if p.accept("(") {
		items = p.array()
		p.expect(")")
	} else {
		p.expect("ARRAY")
		p.expect("[")
		items = p.list("]")
	}
	for p.accept("::") {
		name := strings.TrimSuffix(p.typeName(), "[]")
		for i := range items {
			items[i] = p.cast(items[i], name)
		}
	}
	return items
}

// typeName reads the type of a cast. One with limits could change a value, and is left unread.
func (p *parser) typeName() string {
	name := p.next().text
	if p.accept(".") {
		name += "." + p.next().text
	}
	for word := "-"; word != ""; name += strings.ToLower(word) {
		if word = p.take("VARYING", "PRECISION", "WITH", "WITHOUT", "TIME", "ZONE"); word != "" {
			name += " "
		}
	}
	if p.accept("[") {
		p.expect("]")
		name += "[]"
	}
	return name
}

func (p *parser) signed() term {
	if p.accept("-") {
		operand := p.signed()
		p.require(operand.isLiteral && operand.class == numberClass && !strings.HasPrefix(operand.value, "-"))
		return p.number("-" + operand.value)
	}
	operand := p.operand()
	for p.source.Engine == event.Postgres && p.accept("::") {
		operand = p.cast(operand, p.typeName())
	}
	return operand
}

func (p *parser) operand() term {
	if p.accept("(") {
		inner := p.disjunction()
		p.expect(")")
		return inner
	}
	switch word := p.take("TRUE", "FALSE", "NULL"); word {
	case "TRUE", "FALSE":
		return term{sql: word, class: boolClass, isLiteral: true, value: strings.ToLower(word[:1])}
	case "NULL":
		return term{sql: word, class: nullClass, isLiteral: true}
	}
	first := p.next()
	switch first.kind {
	case numberToken:
		return p.number(first.text)
	case textToken:
		return term{sql: p.Quoter.Literal(first.text), class: textClass, isLiteral: true, value: first.text}
	}
	place := slices.IndexFunc(p.columns, func(c *column) bool {
		return c.Name == first.text || p.source.Engine != event.Postgres && strings.EqualFold(c.Name, first.text)
	})
	if p.require(place >= 0 && first.kind != endToken); p.failed {
		return term{}
	}
	return p.columnTerm(p.columns[place])
}
