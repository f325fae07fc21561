package dynamodb

import (
	"math/big"
	"strings"

	"rollcall/internal/sandbox/wire"
)

// update is an update expression: each attribute's new value, or nil to remove it.
type update map[string]formula

// formula works a value out from the item as it was before the update.
type formula func(Item) (Value, error)

func (p *parser) update() update {
	u, seen := update{}, map[string]bool{}
	for more := true; more; more = len(p.tokens) > 0 {
		clause := strings.ToUpper(p.next())
		if seen[clause] {
			p.failf("the %s section can only be used once", clause)
		}
		seen[clause] = true
		for more := true; more; more = p.accept(",") {
			name, f := p.action(clause)
			if _, twice := u[name]; twice {
				p.failf("two document paths overlap: %s", name)
			}
			u[name] = f
		}
	}
	return u
}

func (p *parser) action(clause string) (string, formula) {
	switch clause {
	case "SET":
		name := p.name()
		p.expect("=")
		f := p.term()
		if p.accept("+") {
			f = combine((*big.Rat).Add, f, p.term())
		} else if p.accept("-") {
			f = combine((*big.Rat).Sub, f, p.term())
		}
		return name, f
	case "ADD":
		name := p.name()
		return name, combine((*big.Rat).Add, orElse(name, constant(Number("0"))), constant(p.value()))
	case "REMOVE":
		return p.name(), nil
	case "DELETE":
		p.fail(wire.NotModelled("sets"))
	default:
		p.syntaxError(clause)
	}
	return "", nil
}

func (p *parser) term() formula {
	if p.call("if_not_exists") {
		name := p.name()
		p.expect(",")
		fallback := p.term()
		p.expect(")")
		return orElse(name, fallback)
	}
	o := p.operand()
	return func(item Item) (Value, error) {
		v, ok := o.in(item)
		if !ok {
			return v, invalid("the expression refers to an attribute that does not exist in the item: %s", o.name)
		}
		return v, nil
	}
}

func constant(v Value) formula { return func(Item) (Value, error) { return v, nil } }

func orElse(name string, fallback formula) formula {
	return func(item Item) (Value, error) {
		if v, ok := item[name]; ok {
			return v, nil
		}
		return fallback(item)
	}
}

func combine(op func(z, x, y *big.Rat) *big.Rat, left, right formula) formula {
	return func(item Item) (Value, error) {
		a, err := left(item)
		if err != nil {
			return a, err
		}
		b, err := right(item)
		if err != nil {
			return b, err
		}
		return arithmetic(op, a, b)
	}
}

func (u update) apply(before Item) (Item, error) {
	after := before.clone()
	for name, f := range u {
		if f == nil {
			delete(after, name)
			continue
		}
		v, err := f(before)
		if err != nil {
			return nil, err
		}
		after[name] = v
	}
	return after, nil
}

// touched is the part of item that the update names.
func (u update) touched(item Item) Item {
	part := Item{}
	for name := range u {
		if v, ok := item[name]; ok {
			part[name] = v
		}
	}
	return part
}
