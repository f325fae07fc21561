package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

// file gathers a file's values and everything that is wrong with it.
type file struct {
	keys     []string
	values   []value
	problems []error
}

func fromFile(path string, keys []string) ([]value, error) {
	source, err := readText(path)
	if err != nil {
		return nil, err
	}
	f := &file{keys: keys}
	check, read := checkPlainHCL, f.readHCL
	// No HCL file starts with a brace, so the content decides, whatever the name.
	if bytes.HasPrefix(bytes.TrimSpace(source), []byte("{")) {
		check, read = checkPlainJSON, f.readJSON
	}
	if err := check(source, path); err != nil {
		return nil, err
	}
	read(source, path)
	return f.values, errors.Join(f.problems...)
}

func (f *file) readHCL(source []byte, path string) {
	if parsed, diagnostics := hclsyntax.ParseConfig(source, path, hcl.InitialPos); f.accept(diagnostics) {
		f.readBody("", parsed.Body.(*hclsyntax.Body))
	}
}

func (f *file) readJSON(source []byte, path string) {
	if root, diagnostics := json.ParseExpression(source, path); f.accept(diagnostics) {
		members, _ := hcl.ExprMap(root) // it starts with a brace
		f.readMembers("", members)
	}
}

func (f *file) readBody(prefix string, body *hclsyntax.Body) {
	var attributes []*hclsyntax.Attribute
	for _, a := range body.Attributes {
		attributes = append(attributes, a)
	}
	slices.SortFunc(attributes, func(a, b *hclsyntax.Attribute) int { return a.NameRange.Start.Byte - b.NameRange.Start.Byte })
	for _, a := range attributes {
		f.readKey(prefix+a.Name, a.NameRange, a.Expr)
	}
	for _, block := range body.Blocks {
		switch name := prefix + block.Type; {
		case slices.Contains(f.keys, name):
			f.problemf(block.TypeRange, `%s is no block: write %s = "…"`, name, block.Type)
		case !slices.Contains(f.blocks(), name):
			f.problemf(block.TypeRange, "unknown block %.80q; the nearest valid one is %q", name, nearest(name, f.blocks()))
		case len(block.Labels) > 0:
			f.problemf(block.TypeRange, "the block %s takes no label", name)
		default:
			f.readBody(name+".", block.Body)
		}
	}
}

func (f *file) readMembers(prefix string, members []hcl.KeyValuePair) {
	for _, m := range members {
		// "//" is the JSON form's comment.
		if name, ok := f.literal("a key", m.Key); ok && name != "//" {
			f.readKey(prefix+name, m.Key.Range(), m.Value)
		}
	}
}

func (f *file) readKey(key string, at hcl.Range, expr hcl.Expression) {
	members, diagnostics := hcl.ExprMap(expr)
	isObject := !diagnostics.HasErrors()
	switch earlier := winner(f.values, key); {
	case isObject && slices.Contains(f.blocks(), key):
		f.readMembers(key+".", members)
	case isObject && !slices.Contains(f.keys, key):
		f.problemf(at, "unknown block %.80q; the nearest valid one is %q", key, nearest(key, f.blocks()))
	case !slices.Contains(f.keys, key):
		f.problemf(at, "unknown key %.80q; the nearest valid key is %s", key, spell(nearest(key, f.keys)))
	case earlier.origin != "":
		f.problemf(at, "%s is set twice (first at %s)", key, strings.TrimSuffix(earlier.origin, ": "+key))
	case key == thenKey:
		entries, diagnostics := hcl.ExprList(expr)
		if diagnostics.HasErrors() {
			f.problemf(at, `%s must be a list, such as ["shop/api", "shop/logs"]`, key)
		}
		texts := make([]string, len(entries))
		for i, entry := range entries {
			texts[i], _ = f.literal(key, entry)
		}
		f.values = append(f.values, value{key, strings.Join(texts, "\n"), position(at) + ": " + key})
	default:
		if text, ok := f.literal(key, expr); ok {
			f.values = append(f.values, value{key, text, position(at) + ": " + key})
		}
	}
}

// literal evaluates an expression with no variables and no functions.
func (f *file) literal(what string, expr hcl.Expression) (string, bool) {
	v, diagnostics := expr.Value(nil)
	switch {
	case diagnostics.HasErrors():
		f.problemf(expr.Range(), "%s must be plain text in quotes", what)
	case !v.IsNull() && v.Type() == cty.String:
		return v.AsString(), true
	case !v.IsNull() && v.Type() == cty.Bool:
		return strconv.FormatBool(v.True()), true
	default:
		f.problemf(expr.Range(), `%s must be text in quotes, such as "name" or "30s"`, what)
	}
	return "", false
}

func (f *file) blocks() []string {
	var blocks []string
	for _, key := range f.keys {
		if block, _, ok := strings.Cut(key, "."); ok {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// accept records the first syntax error only. The rest mostly follow from it.
func (f *file) accept(diagnostics hcl.Diagnostics) bool {
	for _, d := range diagnostics {
		if d.Severity == hcl.DiagError {
			f.problems = append(f.problems, d)
			return false
		}
	}
	return true
}

func (f *file) problemf(at hcl.Range, format string, args ...any) {
	f.problems = append(f.problems, fmt.Errorf("%s: %s", position(at), fmt.Sprintf(format, args...)))
}

func position(at hcl.Range) string { return fmt.Sprintf("%s:%d", at.Filename, at.Start.Line) }

// spell says how a key is written, since a dotted name is not valid HCL.
func spell(key string) string {
	if block, name, ok := strings.Cut(key, "."); ok {
		return fmt.Sprintf("%q in the block %q", name, block)
	}
	return strconv.Quote(key)
}
