package wire

// Wildcard reports whether text matches a filter's value, in which * stands for
// any characters and ? for any one.
func Wildcard(pattern, text string) bool { return wildcard([]rune(pattern), []rune(text)) }

func wildcard(pattern, text []rune) bool {
	switch {
	case len(pattern) == 0:
		return len(text) == 0
	case pattern[0] == '*':
		return wildcard(pattern[1:], text) || len(text) > 0 && wildcard(pattern, text[1:])
	}
	return len(text) > 0 && (pattern[0] == '?' || pattern[0] == text[0]) && wildcard(pattern[1:], text[1:])
}
