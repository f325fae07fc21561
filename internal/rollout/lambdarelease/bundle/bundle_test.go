package bundle

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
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

func open(t *testing.T, source string, exclude ...string) (b *Bundle, listing string) {
	t.Helper()
	b, err := Open(t.Context(), source, exclude, nil)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	archive, err := zip.NewReader(b, b.Size)
	must(t, err)
	for _, f := range archive.File {
		listing += fmt.Sprintf("%s %o; ", f.Name, f.Mode().Perm())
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
	if want := "bootstrap 755; lib.py 644; lib/é b.py 644; link 777; run.sh 755; "; listing != want {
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
		{"link loops", link("link")},
		{"link leaves the folder", link("..")},
		{"leads nowhere", link("absent")},
		{"corrupt zip", asZip([]byte("text"))},
		{"corrupt zip: a", asZip(bytes.Replace(zipOf(t, &zip.FileHeader{Name: "a"}), []byte("content"), []byte("CONTENT"), 1))},
		{"python leaves the folder, for /usr/bin/python3: leave it out with --exclude .venv, or with a line in .rollcallignore", func(dir string) (string, error) {
			write(t, dir, ".venv/bin/activate", 0o644)
			return dir, os.Symlink("/usr/bin/python3", dir+"/.venv/bin/python")
		}},
		{"leaves the folder", link("/opt/../etc/passwd")},
		{"lib is missing or excluded", func(dir string) (string, error) {
			write(t, dir, "lib/a", 0o644)
			return dir, errors.Join(os.WriteFile(dir+"/"+IgnoreFile, []byte("lib"), 0o600), os.Symlink("lib/a", dir+"/link"))
		}},
		{`.rollcallignore: "[" is not a pattern`, func(dir string) (string, error) { return dir, os.WriteFile(dir+"/"+IgnoreFile, []byte("["), 0o600) }},
		{"has a backslash", asZip(zipOf(t, &zip.FileHeader{Name: `lib\a.py`}))},
		{"lies outside", asZip(zipOf(t, &zip.FileHeader{Name: "../a.py"}))},
		{`"bootstrap" is not executable`, asZip(zipOf(t, &zip.FileHeader{Name: "bootstrap"}))},
		{"only by its owner", asZip(zipOf(t, &zip.FileHeader{Name: "a.py", CreatorVersion: 3 << 8, ExternalAttrs: 0o100600 << 16}))},
		{"empty zip", asZip(zipOf(t))},
		{"250 MiB", asZip(zipOf(t, &zip.FileHeader{Name: "a", UncompressedSize64: MaxUnzipped + 1}))},
		{"250 MiB", func(dir string) (string, error) { return dir, os.Truncate(write(t, dir, "big", 0o600), MaxUnzipped+1) }},
	} {
		source, err := c.setUp(t.TempDir())
		must(t, err)
		if _, err := Open(t.Context(), source, nil, nil); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("want %q, got %v", c.says, err)
		}
	}
}

// The hash is the one that the first release gave this folder. A Go whose compressor differs would change it.
func TestAPlainFolderKeepsItsHash(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "main.py", 0o600)
	write(t, dir, "lib/run.sh", 0o700)
	write(t, dir, "lib/__pycache__/run.pyc", 0o600)
	must(t, os.Mkdir(dir+"/empty", 0o755))
	b, _ := open(t, dir)
	if got := fmt.Sprintf("%x", b.SHA256); got != "7d3480cff48365c9f905e64fa169d4387fff51af3e59afa6b17a07c3dc7bd2a2" {
		t.Errorf("its hash is %s", got)
	}
	if notes := strings.Join(b.Notes, "\n"); !strings.Contains(notes, "empty folders are left out of the zip: empty") || !strings.Contains(notes, "run.pyc") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestExclusions(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("*.md\r\n/tests/\r\n!keep.md")
	must(t, err)
	for _, ignoreFile := range []string{"# docs\n*.md\n\n/tests\n!keep.md\n", "\ufeff*.md \r\n/tests/\r\n!keep.md", utf16} {
		dir := t.TempDir()
		for _, name := range []string{"a.md", "lib/b.md", "lib/keep.md", "tests/a.py", "lib/tests/a.py", "lib/.venv/bin/x", "main.py"} {
			write(t, dir, name, 0o644)
		}
		must(t, errors.Join(os.Symlink("/usr/bin/python3", dir+"/lib/.venv/bin/python"), os.WriteFile(dir+"/"+IgnoreFile, []byte(ignoreFile), 0o600)))
		if _, got := open(t, dir, ".venv"); got != "lib/keep.md 644; lib/tests/a.py 644; main.py 644; " {
			t.Errorf("with %q it has %s", ignoreFile, got)
		}
	}
}

// unpack does what Lambda does with a zip.
func unpack(t *testing.T, b *Bundle) string {
	dir := t.TempDir()
	archive, err := zip.NewReader(b, b.Size)
	must(t, err)
	for _, f := range archive.File {
		path := filepath.Join(dir, f.Name)
		entry, err := f.Open()
		must(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)))
		content, err := io.ReadAll(entry)
		switch {
		case err != nil:
		case f.Mode().IsDir():
			err = os.MkdirAll(path, 0o755)
		case f.Mode()&fs.ModeSymlink != 0:
			err = os.Symlink(string(content), path)
		default:
			err = os.WriteFile(path, content, f.Mode())
		}
		must(t, err)
	}
	return dir
}

// pnpmTree has express, whose own dependency lies beside its real path and nowhere above the link to it.
func pnpmTree(t *testing.T) string {
	dir := t.TempDir()
	for name, code := range map[string]string{
		"index.js": `console.log(require("express"))`,
		"node_modules/.pnpm/express@5/node_modules/express/index.js": `module.exports = "express with " + require("debug")`,
		"node_modules/.pnpm/debug@4/node_modules/debug/index.js":     `module.exports = "debug"`,
	} {
		must(t, os.WriteFile(write(t, dir, name, 0o644), []byte(code), 0o644))
	}
	must(t, errors.Join(
		os.Symlink(".pnpm/express@5/node_modules/express", dir+"/node_modules/express"),
		os.Symlink("../../debug@4/node_modules/debug", dir+"/node_modules/.pnpm/express@5/node_modules/debug"),
	))
	return dir
}

func TestLinksLeadWhereTheyDid(t *testing.T) {
	dir := pnpmTree(t)
	must(t, errors.Join(
		os.Symlink("..", dir+"/node_modules/self"), os.Symlink(dir+"/index.js", dir+"/absolute"), os.Symlink("/opt/bin/ffmpeg", dir+"/ffmpeg"),
		os.Symlink("ffmpeg", dir+"/avconv"), os.Mkdir(dir+"/cache", 0o755), os.Symlink("cache", dir+"/tmp"),
	))
	b, _ := open(t, dir)
	unpacked := unpack(t, b)
	realPath := func(root, name string) string {
		root, err := filepath.EvalSymlinks(root)
		must(t, err)
		path, err := filepath.EvalSymlinks(root + "/" + name)
		must(t, err)
		return strings.TrimPrefix(path, root)
	}
	for _, name := range []string{"node_modules/express/../debug/index.js", "node_modules/self/index.js", "absolute", "tmp"} {
		if got, want := realPath(unpacked, name), realPath(dir, name); got != want {
			t.Errorf("%s is %s, and in the folder %s", name, got, want)
		}
	}
	if target, _ := os.Readlink(unpacked + "/ffmpeg"); target != "/opt/bin/ffmpeg" {
		t.Errorf("the link into a layer leads to %q", target)
	}
}
