package wire

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
)

// form holds the parameters of a Query request that are not yet decoded.
type form struct {
	values    url.Values
	flatLists bool // Name.1 rather than Name.member.1
}

// decode moves the parameters under name into v. A field's parameter has the
// field's name, or that of its query tag.
func (f *form) decode(name string, v reflect.Value) error {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			field := v.Type().Field(i)
			member, tagged := field.Tag.Lookup("query")
			if !tagged {
				member = field.Name
			}
			if err := f.decode(strings.TrimPrefix(name+"."+member, "."), v.Field(i)); err != nil {
				return err
			}
		}
		return nil
	case reflect.Slice:
		return f.decodeList(name, v)
	case reflect.Pointer:
		if !f.has(name) {
			return nil
		}
		v.Set(reflect.New(v.Type().Elem()))
		return f.decode(name, v.Elem())
	default:
		return f.decodeScalar(name, v)
	}
}

func (f *form) decodeList(name string, v reflect.Value) error {
	if f.values.Get(name) == "" {
		f.values.Del(name) // how an empty list is sent
	}
	if !f.flatLists {
		name += ".member"
	}
	for i := 0; ; i++ {
		item := name + "." + strconv.Itoa(i+1)
		if !f.has(item) {
			return nil
		}
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := f.decode(item, v.Index(i)); err != nil {
			return err
		}
	}
}

func (f *form) decodeScalar(name string, v reflect.Value) error {
	if !f.values.Has(name) {
		return nil
	}
	text := f.values.Get(name)
	f.values.Del(name)
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		if text != "true" && text != "false" {
			return Errorf("ValidationError", "%s must be true or false, not %q", name, text)
		}
		v.SetBool(text == "true")
	case reflect.Int:
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return Errorf("ValidationError", "%s must be an integer, not %q", name, text)
		}
		v.SetInt(n)
	default:
		return fmt.Errorf("cannot decode %s into a %s", name, v.Type())
	}
	return nil
}

func (f *form) has(name string) bool {
	if f.values.Has(name) {
		return true
	}
	for key := range f.values {
		if strings.HasPrefix(key, name+".") {
			return true
		}
	}
	return false
}
