package wire

import (
	"strconv"
	"strings"
)

// Page cuts out the page of items that token names, and gives the token of the
// next. It is not ok if the token did not come from here.
func Page[T any](items []T, token string, size int) (page []T, next string, ok bool) {
	start := 0
	if token != "" {
		digits, ours := strings.CutPrefix(token, "page-")
		n, err := strconv.Atoi(digits)
		if !ours || err != nil || n < 0 {
			return nil, "", false
		}
		start = min(n, len(items))
	}
	end := min(start+size, len(items))
	if end < len(items) {
		next = "page-" + strconv.Itoa(end)
	}
	return items[start:end], next, true
}
