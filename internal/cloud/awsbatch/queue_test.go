package awsbatch

import (
	"slices"
	"testing"
)

func TestOrder(t *testing.T) {
	declared := Order{{1, "spot"}, {2, "blue"}, {10, "spare"}}
	for name, c := range map[string]struct{ got, want Order }{
		"ahead of the first": {declared[:2].Ahead("spot", "green"), Order{{1, "green"}, {2, "spot"}, {3, "blue"}}},
		"ahead of the last":  {declared[:2].Ahead("blue", "green"), Order{{1, "spot"}, {2, "green"}, {3, "blue"}}},
		"a swap ends on the declared numbers": {
			declared[1:].Ahead("blue", "green").Without("blue"), Order{{2, "green"}, {10, "spare"}},
		},
		"and so does its undo": {declared[1:].Ahead("blue", "green").Without("green"), declared[1:]},
		"in a full queue":      {declared.Instead("blue", "green"), Order{{1, "spot"}, {2, "green"}, {10, "spare"}}},
		"the original is kept": {declared, Order{{1, "spot"}, {2, "blue"}, {10, "spare"}}},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if !declared.Full() || declared[:2].Full() {
		t.Error("a queue is full at three environments")
	}
}
