package terraformtest

import (
	"fmt"
	"maps"
	"reflect"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Block is a block's arguments. Its values are strings, numbers, booleans, slices, maps, Blocks and Unknowns.
type Block map[string]any

// Unknown is a value that a plan does not know. The apply calls it, as if another resource had just computed it.
type Unknown func() any

// Later is an Unknown that turns out to be v.
func Later(v any) Unknown { return func() any { return v } }

type moment int

const (
	atPlan moment = iota
	atApply
)

func evaluate(t tftypes.Type, v any, when moment) tftypes.Value {
	if unknown, is := v.(Unknown); is {
		if when == atPlan {
			return tftypes.NewValue(t, tftypes.UnknownValue)
		}
		v = unknown()
	}
	if v == nil {
		return tftypes.NewValue(t, nil)
	}
	switch t := t.(type) {
	case tftypes.Object:
		all := entries(v, when, func(name string) tftypes.Type { return t.AttributeTypes[name] })
		for name, attribute := range t.AttributeTypes {
			if _, given := all[name]; !given {
				all[name] = tftypes.NewValue(attribute, nil)
			}
		}
		return tftypes.NewValue(t, all)
	case tftypes.Map:
		return tftypes.NewValue(t, entries(v, when, func(string) tftypes.Type { return t.ElementType }))
	case tftypes.List:
		return tftypes.NewValue(t, elements(t.ElementType, v, when))
	case tftypes.Set:
		return tftypes.NewValue(t, elements(t.ElementType, v, when))
	}
	return tftypes.NewValue(t, v)
}

func entries(v any, when moment, typeOf func(name string) tftypes.Type) map[string]tftypes.Value {
	all := map[string]tftypes.Value{}
	for key, entry := range reflect.ValueOf(v).Seq2() {
		t := typeOf(key.String())
		if t == nil {
			panic(fmt.Sprintf("the schema has no argument %q", key))
		}
		all[key.String()] = evaluate(t, entry.Interface(), when)
	}
	return all
}

func elements(t tftypes.Type, v any, when moment) []tftypes.Value {
	all := []tftypes.Value{}
	for _, element := range reflect.ValueOf(v).Seq2() {
		all = append(all, evaluate(t, element.Interface(), when))
	}
	return all
}

// clone keeps later edits of a configuration out of a saved plan.
func (b Block) clone() Block {
	copied := maps.Clone(b)
	for name, v := range copied {
		switch v := v.(type) {
		case Block:
			copied[name] = v.clone()
		case map[string]string:
			copied[name] = maps.Clone(v)
		}
	}
	return copied
}

func wire(v tftypes.Value) *tfprotov6.DynamicValue {
	return new(must(tfprotov6.NewDynamicValue(v.Type(), v)))
}

func as[T any](v tftypes.Value) (converted T) {
	if err := v.As(&converted); err != nil {
		panic(err)
	}
	return converted
}

func fields(v tftypes.Value) map[string]tftypes.Value {
	return maps.Clone(as[map[string]tftypes.Value](v))
}

// lookUp follows names through objects and maps to a string. One that is null or missing is known, and "".
func lookUp(v tftypes.Value, path []string) (s string, known bool) {
	switch {
	case !v.IsKnown():
		return "", false
	case v.IsNull():
		return "", true
	case len(path) == 0:
		return as[string](v), true
	}
	return lookUp(fields(v)[path[0]], path[1:])
}

// departures lists where a later value is not what a plan knew it to be.
func departures(name string, planned, later tftypes.Value) (all []string) {
	if !planned.IsKnown() || planned.Equal(later) {
		return nil
	}
	_, isObject := planned.Type().(tftypes.Object)
	whole := planned.IsFullyKnown() && !isObject
	if whole || planned.IsNull() || later.IsNull() || !later.IsKnown() {
		return []string{fmt.Sprintf("%s was planned as %s, and is %s", name, planned, later)}
	}
	switch planned.Type().(type) {
	case tftypes.Object, tftypes.Map:
		for key, field := range fields(planned) {
			all = append(all, departures(name+"."+key, field, fields(later)[key])...)
		}
	}
	return all
}
