package dynamodb

import (
	"bytes"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// Item is a record, by attribute name.
type Item map[string]Value

// Value is an attribute's value. Exactly one member is set. Stored values are
// shared between versions of an item, so they are never changed in place.
type Value struct {
	S    *string `json:",omitzero"`
	N    *string `json:",omitzero"`
	B    []byte  `json:",omitzero"`
	BOOL *bool   `json:",omitzero"`
	NULL *bool   `json:",omitzero"`
	M    Item    `json:",omitzero"`
	L    []Value `json:",omitzero"`
}

// String returns a string value.
func String(s string) Value { return Value{S: &s} }

// Number returns a number value from its decimal digits.
func Number(digits string) Value { return Value{N: &digits} }

func (i Item) clone() Item { return maps.Clone(i) }

// size is what an item counts for, in limits and in capacity.
func (i Item) size() int {
	total := 0
	for name, v := range i {
		total += len(name) + v.size()
	}
	return total
}

func (v Value) size() int {
	switch {
	case v.S != nil:
		return len(*v.S)
	case v.N != nil:
		return (len(strings.Trim(*v.N, "-0."))+1)/2 + 1
	case v.B != nil:
		return len(v.B)
	case v.M != nil:
		return 3 + len(v.M) + v.M.size()
	case v.L != nil:
		total := 3 + len(v.L)
		for _, element := range v.L {
			total += element.size()
		}
		return total
	}
	return 1
}

func (i Item) validate() error {
	for name, v := range i {
		if name == "" {
			return invalid("an attribute name is empty")
		}
		if err := v.validate(); err != nil {
			return err
		}
	}
	return nil
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?$`)

const maxDigits = 38

func (v Value) validate() error {
	types := 0
	for _, set := range []bool{v.S != nil, v.N != nil, v.B != nil, v.BOOL != nil, v.NULL != nil, v.M != nil, v.L != nil} {
		if set {
			types++
		}
	}
	if types != 1 {
		return invalid("an attribute value must have exactly one data type, not %d", types)
	}
	if v.NULL != nil && !*v.NULL {
		return invalid("a NULL attribute value must be true")
	}
	if v.N != nil {
		match := decimal.FindStringSubmatch(*v.N)
		if match == nil || len(strings.Trim(strings.Replace(match[1], ".", "", 1), "0")) > maxDigits {
			return invalid("%q is not a number of at most %d significant digits", *v.N, maxDigits)
		}
	}
	for _, element := range v.L {
		if err := element.validate(); err != nil {
			return err
		}
	}
	return v.M.validate()
}

// number is nil unless v is a number.
func (v Value) number() *big.Rat {
	if v.N == nil {
		return nil
	}
	n, _ := new(big.Rat).SetString(*v.N)
	return n
}

// compare orders two values, if they are of one type that has an order.
func compare(a, b Value) (order int, ok bool) {
	switch {
	case a.S != nil && b.S != nil:
		return strings.Compare(*a.S, *b.S), true
	case a.B != nil && b.B != nil:
		return bytes.Compare(a.B, b.B), true
	}
	if x, y := a.number(), b.number(); x != nil && y != nil {
		return x.Cmp(y), true
	}
	return 0, false
}

// equal is false if either value is missing, which the zero Value stands for.
func equal(a, b Value) bool {
	switch {
	case a.BOOL != nil && b.BOOL != nil:
		return *a.BOOL == *b.BOOL
	case a.NULL != nil && b.NULL != nil:
		return true
	case a.M != nil && b.M != nil:
		return maps.EqualFunc(a.M, b.M, equal)
	case a.L != nil && b.L != nil:
		return slices.EqualFunc(a.L, b.L, equal)
	}
	order, ok := compare(a, b)
	return ok && order == 0
}

// arithmetic applies (*big.Rat).Add or Sub.
func arithmetic(op func(z, x, y *big.Rat) *big.Rat, a, b Value) (Value, error) {
	x, y := a.number(), b.number()
	if x == nil || y == nil {
		return Value{}, invalid("an operand in the update expression has an incorrect data type")
	}
	result := op(x, x, y)
	places, _ := result.FloatPrec()
	v := Number(result.FloatString(places))
	return v, v.validate()
}
