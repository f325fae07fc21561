package model

import (
	"slices"
	"testing"
)

var (
	a = Version{Code: "A", Memory: "1", Variable: "x"}
	b = Version{Code: "B", Memory: "1", Variable: "x"}
	c = Version{Code: "C", Memory: "1", Variable: "x"}
)

func rolledBack(t *testing.T, r Record, id string) Record {
	t.Helper()
	r, possible := r.RolledBack(id)
	if !possible {
		t.Fatal("there is nowhere to go")
	}
	return r
}

func TestWhatIsRejected(t *testing.T) {
	image := rolledBack(t, New(a).Shipped(b), "r1")
	settings := New(a).Failed("r1", Version{Code: "A", Memory: "2", Variable: "y"})
	for name, test := range map[string]struct {
		record  Record
		asked   Version
		against []string
	}{
		"the image with more memory":    {image, Version{Code: "B", Memory: "2", Variable: "x"}, []string{"r1"}},
		"another image":                 {image, c, nil},
		"a new image with the settings": {settings, Version{Code: "C", Memory: "2", Variable: "y"}, []string{"r1"}},
		"only one of the settings":      {settings, Version{Code: "A", Memory: "2", Variable: "x"}, nil},
		"a retry that has served":       {image.Shipped(b).Shipped(c), b, nil},
		"a retry that has failed":       {image.Failed("r2", b), b, []string{"r2"}},
		"what served, deployed again":   {New(a).Failed("r1", a), a, nil},
	} {
		if got := test.record.Against(test.asked); !slices.Equal(got, test.against) {
			t.Errorf("%s: %v stand against it, want %v", name, got, test.against)
		}
	}
}

func TestARollbackNeverGoesForward(t *testing.T) {
	back := New(a).Shipped(b).Shipped(c).Shipped(b)
	if back.GoesBack(c) || back.Against(c) != nil {
		t.Error("a release that was left is still in the record")
	}
	if to := rolledBack(t, back, "r1").Present(); to != a {
		t.Errorf("a rollback goes to %s", to)
	}
}
