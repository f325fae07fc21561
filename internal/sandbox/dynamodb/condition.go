package dynamodb

import (
	"bytes"
	"strings"

	"rollcall/internal/sandbox/wire"
)

// condition is a node of a condition expression.
type condition struct {
	op       string // a keyword, a comparator or a function
	children []condition
	operands []operand
	enclosed bool // written in parentheses
}

// The grammar, from the loosest binding to the tightest: OR, AND, NOT, a test.

func (p *parser) disjunction() condition { return p.chain("OR", p.conjunction) }
func (p *parser) conjunction() condition { return p.chain("AND", p.negation) }

func (p *parser) chain(keyword string, part func() condition) condition {
	c := part()
	for p.accept(keyword) {
		c = condition{op: keyword, children: []condition{c, part()}}
	}
	return c
}

func (p *parser) negation() condition {
	switch {
	case p.accept("NOT"):
		return condition{op: "NOT", children: []condition{p.negation()}}
	case p.accept("("):
		c := p.disjunction()
		p.expect(")")
		if c.enclosed {
			p.failf("the expression has redundant parentheses")
		}
		c.enclosed = true
		return c
	}
	return p.test()
}

func (p *parser) test() condition {
	c := condition{op: p.peek(0)}
	switch {
	case p.call("attribute_exists"), p.call("attribute_not_exists"):
		c.operands = []operand{{name: p.name()}}
		p.expect(")")
	case p.call("begins_with"):
		subject := operand{name: p.name()}
		p.expect(",")
		prefix := p.operand()
		p.expect(")")
		if prefix.name == "" && prefix.constant.S == nil && prefix.constant.B == nil {
			p.failf("begins_with needs a string or binary prefix")
		}
		c.operands = []operand{subject, prefix}
	default:
		left := p.operand()
		switch c.op = strings.ToUpper(p.next()); c.op {
		case "=", "<>", "<", "<=", ">", ">=":
			c.operands = []operand{left, p.operand()}
		case "BETWEEN", "IN":
			p.fail(wire.NotModelled("the operator %s", c.op))
		default:
			p.syntaxError(c.op)
		}
	}
	return c
}

// holds tests an item, which is nil if there is none.
func (c condition) holds(item Item) bool {
	switch c.op {
	case "OR":
		return c.children[0].holds(item) || c.children[1].holds(item)
	case "AND":
		return c.children[0].holds(item) && c.children[1].holds(item)
	case "NOT":
		return !c.children[0].holds(item)
	}
	a, exists := c.operands[0].in(item)
	switch c.op {
	case "attribute_exists":
		return exists
	case "attribute_not_exists":
		return !exists
	}
	b, _ := c.operands[1].in(item)
	return related(c.op, a, b)
}

func related(op string, a, b Value) bool {
	switch op {
	case "=":
		return equal(a, b)
	case "<>":
		return !equal(a, b) // true of a missing attribute too
	case "begins_with":
		return a.S != nil && b.S != nil && strings.HasPrefix(*a.S, *b.S) ||
			a.B != nil && b.B != nil && bytes.HasPrefix(a.B, b.B)
	}
	order, ok := compare(a, b)
	return ok && (order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && strings.HasSuffix(op, "="))
}
