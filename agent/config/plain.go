package config

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL is a programming language, and a few hundred bytes of it can take all the
// time or memory that there is. Settings are plain values, so these checks refuse
// anything more before the parser sees it.

const (
	maxDepth = 8
	tooDeep  = "brackets are nested more than 8 deep; settings are plain values"
	notPlain = "a value must be plain text in quotes, with no expression, template or loop; write $${ for a literal ${, and %%{ for %{"
)

var (
	// computing are the tokens that only an expression or a template has.
	computing = []hclsyntax.TokenType{
		hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl, hclsyntax.TokenOParen, hclsyntax.TokenQuestion,
		hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
		hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq,
	}
	// Turning 1e999999999 into text takes minutes.
	plainNumber = regexp.MustCompile(`^[0-9.]{1,32}$`)
	// jsonToken matches a string, so that the brackets in it do not count, or a bracket.
	jsonToken = regexp.MustCompile(`"(?:\\.|[^"\\\n])*"|[][{}]`)
)

// nesting follows the depth of brackets.
type nesting int

// take reports whether the depth is still allowed after this token.
func (n *nesting) take(token string) bool {
	switch token {
	case "[", "{":
		*n++
	case "]", "}":
		*n = max(*n-1, 0)
	}
	return *n <= maxDepth
}

func checkPlainHCL(source []byte, path string) error {
	tokens, _ := hclsyntax.LexConfig(source, path, hcl.InitialPos) // the parser reports the same
	var depth nesting
	for _, t := range tokens {
		word := string(t.Bytes)
		switch {
		case t.Type == hclsyntax.TokenQuotedLit, t.Type == hclsyntax.TokenStringLit:
		case slices.Contains(computing, t.Type), word == "for", t.Type == hclsyntax.TokenNumberLit && !plainNumber.MatchString(word):
			return fmt.Errorf("%s: %s (found %.40q)", position(t.Range), notPlain, word)
		case !depth.take(word):
			return fmt.Errorf("%s: %s", position(t.Range), tooDeep)
		}
	}
	return nil
}

func checkPlainJSON(source []byte, path string) error {
	var depth nesting
	for _, at := range jsonToken.FindAllIndex(source, -1) {
		if !depth.take(string(source[at[0]:at[1]])) {
			return fmt.Errorf("%s:%d: %s", path, lineAt(source, at[0]), tooDeep)
		}
	}
	return nil
}
