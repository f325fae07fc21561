package bundle

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name string, mode fs.FileMode) string {
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(strings.Repeat(name, 50)), mode))
	return path
}

func open(t *testing.T, source string) (b *Bundle, listing string) {
	t.Helper()
	b, err := Open(t.Context(), source, nil)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	archive, err := zip.NewReader(b, b.Size)
	must(t, err)
	for _, f := range archive.File {
		listing += fmt.Sprintf("%s %o; ", f.Name, f.Mode())
	}
	return b, listing
}

func TestSameSourceSameBytes(t *testing.T) {
	a, b := filepath.Join(t.TempDir(), "my café"), t.TempDir()
	for name, mode := range map[string]fs.FileMode{"lib/é b.py": 0o666, "lib.py": 0o664, "run.sh": 0o775, "bootstrap": 0o644} {
		write(t, a, name, mode)
		path := write(t, b, name, mode&^0o077)
		must(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
	}
	must(t, os.Mkdir(filepath.Join(a, "empty"), 0o755))
	must(t, os.Symlink("lib", filepath.Join(a, "link")))
	must(t, os.Symlink(filepath.Join(b, "lib"), filepath.Join(b, "link")))
	first, listing := open(t, a)
	if second, _ := open(t, b+"/"); first.SHA256 != second.SHA256 {
		t.Error("the bytes differ")
	}
	if want := "bootstrap 755; lib.py 644; lib/é b.py 644; link/é b.py 644; run.sh 755; "; listing != want {
		t.Errorf("got %q, want %q", listing, want)
	}
	if _, listing := open(t, filepath.Join(a, "lib.py")); listing != "lib.py 644; " {
		t.Errorf("one file gave %q", listing)
	}
}

func zipOf(t *testing.T, headers ...*zip.FileHeader) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, h := range headers {
		create := archive.CreateHeader
		if h.UncompressedSize64 > 0 {
			create = archive.CreateRaw
		}
		w, err := create(h)
		must(t, err)
		_, err = w.Write([]byte("content"))
		must(t, err)
	}
	must(t, archive.Close())
	return out.Bytes()
}

func TestPrebuiltIsUntouched(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "f.ZIP"), zipOf(t,
		&zip.FileHeader{Name: "z", Modified: time.Now()}, &zip.FileHeader{Name: "a"})
	must(t, os.WriteFile(path, content, 0o600))
	if b, _ := open(t, path); b.SHA256 != sha256.Sum256(content) {
		t.Error("the bytes differ")
	}
}

func TestRefusals(t *testing.T) {
	asZip := func(content []byte) func(string) (string, error) {
		return func(dir string) (string, error) { return dir + "/f.zip", os.WriteFile(dir+"/f.zip", content, 0o600) }
	}
	link := func(target string) func(string) (string, error) {
		return func(dir string) (string, error) { return dir, os.Symlink(target, dir+"/link") }
	}
	for _, c := range []struct {
		says  string
		setUp func(dir string) (source string, _ error)
	}{
		{"is empty", func(dir string) (string, error) { return dir, os.Mkdir(dir+"/sub", 0o755) }},
		{"no such file", func(dir string) (string, error) { return dir + "/absent", nil }},
		{"link loops", link(".")},
		{"link loops", link("link")},
		{"link leaves the folder", link("..")},
		{"leads nowhere", link("absent")},
		{"corrupt zip", asZip([]byte("text"))},
		{"corrupt zip: a", asZip(bytes.Replace(zipOf(t, &zip.FileHeader{Name: "a"}), []byte("content"), []byte("CONTENT"), 1))},
		{"empty zip", asZip(zipOf(t))},
		{"250 MiB", asZip(zipOf(t, &zip.FileHeader{Name: "a", UncompressedSize64: MaxUnzipped + 1}))},
		{"250 MiB", func(dir string) (string, error) { return dir, os.Truncate(write(t, dir, "big", 0o600), MaxUnzipped+1) }},
	} {
		source, err := c.setUp(t.TempDir())
		must(t, err)
		if _, err := Open(t.Context(), source, nil); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("want %q, got %v", c.says, err)
		}
	}
}
