package text

import "testing"

func TestText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Line("café 'a' \\"), "café 'a' \\"},
		{Line("a\x1b[2J\r\nb\u202e"), `a\x1b[2J\r\nb\u202e`},
		{Head("aéb", 2), "a"},
		{Head("abc", 3), "abc"},
		{Tail("aéb", 2), "b"},
		{Some([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
		{Some([]string{"a", "b"}, 2), "a, b"},
		{Count(1, "node") + ", " + Count(0, "node"), "1 node, 0 nodes"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
