package statefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type tally struct {
	Count int `json:"count"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestOpenThenSave(t *testing.T) {
	clean := content(t, "testdata/format1.json")
	const damaged, newer = "is damaged", "has format 2"
	for name, c := range map[string]struct {
		content string
		count   int
		problem string
	}{
		"format 1":           {clean, 7, ""},
		"BOM and CRLF":       {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), 7, ""},
		"no final newline":   {strings.TrimSpace(clean), 7, ""},
		"an added field":     {strings.Replace(clean, `"count"`, `"later":1,"count"`, 1), 7, ""},
		"another instance's": {strings.Replace(clean, "i-1", "i-2", 1), 0, ""},
		"empty":              {"", 0, damaged},
		"cut short":          {clean[:20], 0, damaged},
		"no version":         {`{"instance":"i-1","state":{"count":7}}`, 0, damaged},
		"wrong shape":        {strings.Replace(clean, "7", `"seven"`, 1), 0, damaged},
		"too large":          {clean + strings.Repeat(" ", maxSize), 0, damaged},
		"newer":              {`{"format":2,"instance":{"id":"i-1"}}`, 0, newer},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "f")
			must(t, os.WriteFile(path, []byte(c.content), 0o600))
			file, got, err := Open[tally](dir, "f", "i-1")
			if got.Count != c.count || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Fatalf("got %d, %v; want %d, %q", got.Count, err, c.count, c.problem)
			}
			err = file.Save(tally{7})
			if c.problem == newer {
				if err == nil || content(t, path) != c.content {
					t.Errorf("a newer file must be left as it is, with an error; got %v", err)
				}
				return
			}
			must(t, err)
			if got := content(t, path); got != clean {
				t.Errorf("saved %q, want %q", got, clean)
			}
			if c.problem == damaged && content(t, path+".damaged") != c.content {
				t.Error("the damaged file was not kept")
			}
		})
	}
}

// A folder in the way stops even root from writing.
func TestAFailedSaveKeepsTheOldStateAndCanBeRepeated(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	wantStored := func(want int) {
		t.Helper()
		if _, got, err := Open[tally](dir, "f", "i-1"); got.Count != want || err != nil {
			t.Errorf("got %d, %v; want %d", got.Count, err, want)
		}
	}
	file, _, err := Open[tally](dir, "f", "i-1")
	must(t, err)
	must(t, file.Save(tally{1}))

	obstacle := filepath.Join(dir, "f.new")
	must(t, os.Mkdir(obstacle, 0o700))
	must(t, file.Save(tally{1})) // unchanged, so not written
	if err := file.Save(tally{2}); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v, want an error that names the path", err)
	}
	wantStored(1)

	must(t, os.Remove(obstacle))
	must(t, file.Save(tally{2}))
	wantStored(2)
}

func TestAFileThatCannotBeReadIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("f", filepath.Join(dir, "f"))) // a loop, which a rename would replace
	file, _, err := Open[tally](dir, "f", "i-1")
	if saveErr := file.Save(tally{1}); err == nil || saveErr == nil {
		t.Errorf("got %v and %v, want two errors", err, saveErr)
	}
}
