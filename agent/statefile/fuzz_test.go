package statefile

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzOpen(f *testing.F) {
	for _, found := range []string{
		"", "null", "\x00\x00", `{"format":1,"instance":"i-1","sta`,
		`{"format":1,"instance":"i-1","state":{"count":7}}`,
		"\ufeff" + `{"format":1,"instance":"i-1","state":{"count":7}}` + "\r\n",
		`{"format":1,"instance":"i-1","state":{"count":7,"count":"x"}}`,
		`{"format":1,"instance":"i-2","state":{"count":7}}`,
		`{"format":2,"instance":"i-1","state":{"count":7}}`,
	} {
		f.Add([]byte(found))
	}
	f.Fuzz(func(t *testing.T, found []byte) {
		dir := t.TempDir()
		path := filepath.Join(dir, "state")
		must(t, os.WriteFile(path, found, 0o600))
		file, state, problem := Open[tally](dir, "state", "i-1")
		if problem != nil && state != (tally{}) {
			t.Fatalf("got %+v with error %v", state, problem)
		}
		state.Count++
		if err := file.Save(state); err != nil {
			if problem == nil || content(t, path) != string(found) {
				t.Fatalf("saving failed (%v) after opening gave %v, and left %q", err, problem, content(t, path))
			}
			return
		}
		if problem != nil && content(t, path+".damaged") != string(found) {
			t.Error("the damaged file was not kept")
		}
		if _, again, err := Open[tally](dir, "state", "i-1"); err != nil || again != state {
			t.Errorf("%+v came back as %+v, %v", state, again, err)
		}
	})
}
