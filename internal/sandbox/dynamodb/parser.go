package dynamodb

import (
	_ "embed" // the reserved words
	"regexp"
	"strings"
	"sync"

	"rollcall/internal/sandbox/wire"
)

const maxExpression = 4 << 10

//go:embed reserved.txt
var reservedWords string

// reserved are the words that an expression may use as names only through a placeholder.
var reserved = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(reservedWords) {
		words[word] = true
	}
	return words
})

var (
	tokenPattern = regexp.MustCompile(`[#:]?\w+|<>|<=|>=|\S`)
	bareName     = regexp.MustCompile(`^[a-zA-Z]\w*$`)
)

// placeholders are the request members that its expressions share.
type placeholders struct {
	ExpressionAttributeNames  map[string]string
	ExpressionAttributeValues Item
}

// parser reads the expressions of one request. It keeps the first error and
// then sees no more tokens, so the grammar need not check at each step.
type parser struct {
	placeholders
	used   map[string]bool
	member string // the request member being read
	tokens []string
	err    error
}

func newParser(p placeholders) *parser {
	return &parser{placeholders: p, used: map[string]bool{}, err: p.ExpressionAttributeValues.validate()}
}

// parse reads the whole of text by one rule of the grammar.
func parse[T any](p *parser, member, text string, rule func() T) T {
	p.member = member
	if len(text) > maxExpression {
		p.failf("the expression is over %d bytes", maxExpression)
	}
	if p.err == nil {
		p.tokens = tokenPattern.FindAllString(text, -1)
	}
	result := rule()
	if len(p.tokens) > 0 {
		p.syntaxError(p.next())
	}
	return result
}

// finish returns the first error, counting a placeholder that nothing used.
func (p *parser) finish() error {
	if p.err != nil {
		return p.err
	}
	names, values := p.ExpressionAttributeNames, p.ExpressionAttributeValues
	if names != nil && len(names) == 0 || values != nil && len(values) == 0 {
		return invalid("ExpressionAttributeNames and ExpressionAttributeValues must not be empty")
	}
	for name := range names {
		if !p.used[name] {
			return invalid("value provided in ExpressionAttributeNames unused in expressions: %s", name)
		}
	}
	for name := range values {
		if !p.used[name] {
			return invalid("value provided in ExpressionAttributeValues unused in expressions: %s", name)
		}
	}
	return nil
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.tokens = nil
}

func (p *parser) failf(format string, args ...any) {
	p.fail(invalid("Invalid "+p.member+": "+format, args...))
}

func (p *parser) syntaxError(token string) { p.failf("syntax error at %q", token) }

// peek returns the token n places ahead, or "" past the end.
func (p *parser) peek(n int) string {
	if n < len(p.tokens) {
		return p.tokens[n]
	}
	return ""
}

func (p *parser) next() string {
	token := p.peek(0)
	if token != "" {
		p.tokens = p.tokens[1:]
	}
	return token
}

// accept takes the next token if it is this keyword or mark.
func (p *parser) accept(token string) bool {
	return strings.EqualFold(p.peek(0), token) && p.next() != ""
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.syntaxError(p.peek(0))
	}
}

// call takes the opening of a call to function, whose name is case-sensitive.
func (p *parser) call(function string) bool {
	return p.peek(0) == function && p.peek(1) == "(" && p.accept(function) && p.accept("(")
}

// name reads an attribute's name.
func (p *parser) name() string {
	token := p.next()
	switch {
	case p.peek(0) == "(":
		p.fail(wire.NotModelled("the function %q in a %s", token, p.member))
	case p.peek(0) == "." || p.peek(0) == "[":
		p.fail(wire.NotModelled("paths into maps and lists"))
	case strings.HasPrefix(token, "#"):
		p.used[token] = true
		if p.ExpressionAttributeNames[token] == "" {
			p.failf("the attribute name %s is not defined", token)
		}
		return p.ExpressionAttributeNames[token]
	case !bareName.MatchString(token):
		p.syntaxError(token)
	case reserved()[strings.ToUpper(token)]:
		p.failf("attribute name is a reserved keyword: %s", token)
	}
	return token
}

// value reads a value's placeholder.
func (p *parser) value() Value {
	token := p.next()
	v, ok := p.ExpressionAttributeValues[token]
	if !ok || !strings.HasPrefix(token, ":") {
		p.failf("the attribute value %q is not defined", token)
	}
	p.used[token] = true
	return v
}

// operand is an attribute, if it has a name, and otherwise a constant.
type operand struct {
	name     string
	constant Value
}

func (p *parser) operand() operand {
	if strings.HasPrefix(p.peek(0), ":") {
		return operand{constant: p.value()}
	}
	return operand{name: p.name()}
}

func (o operand) in(item Item) (Value, bool) {
	if o.name == "" {
		return o.constant, true
	}
	v, ok := item[o.name]
	return v, ok
}
