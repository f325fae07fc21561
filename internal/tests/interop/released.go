//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// A Release is the commit of programs whose stored data must still open.
type Release string

// The releases so far.
const (
	First  Release = "d761bad"
	Second Release = "a0e0bb4"
)

// builds holds a func() error for each program's path.
var builds sync.Map

// Program builds one of the release's programs, once, below dir. It is alone in its folder.
func (r Release) Program(t testing.TB, dir, name string) string {
	t.Helper()
	root := Root(t)
	if exec.CommandContext(t.Context(), "git", "-C", root, "cat-file", "-e", string(r)+"^{commit}").Run() != nil {
		t.Skip("this copy of the source lacks the history to build the released programs from")
	}
	source := filepath.Join(dir, string(r))
	program := filepath.Join(source, "bin", name, name)
	// The programs share a source folder, so that they share its compiled packages.
	once(t, source, `mkdir "$1" && git -C "$2" archive "$3" | tar -x -C "$1"`, root, string(r))
	once(t, program, `cd "$2" && go build -buildvcs=false -o "$1" "./cmd/$3"`, source, name)
	return program
}

// once runs the script that makes a path, which is its first argument.
func once(t testing.TB, path, script string, args ...string) {
	t.Helper()
	build, _ := builds.LoadOrStore(path, sync.OnceValue(func() error {
		if out, err := exec.Command("sh", append([]string{"-c", script, "sh", path}, args...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("make %s: %w\n%s", path, err, out)
		}
		return nil
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
}
