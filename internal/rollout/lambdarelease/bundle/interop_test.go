//go:build interop

package bundle

import (
	"io"
	"os"
	"os/exec"
	"testing"

	"rollcall/internal/tests/interop"
)

func TestInteropNodeRunsAPnpmTreeThatUnzipUnpacked(t *testing.T) {
	b, _ := open(t, pnpmTree(t))
	content, err := io.ReadAll(io.NewSectionReader(b, 0, b.Size))
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/function.zip", content, 0o600))
	must(t, exec.Command(interop.Tool(t, "unzip"), "-q", dir+"/function.zip", "-d", dir).Run())
	if out, err := exec.Command(interop.Tool(t, "node"), dir+"/index.js").CombinedOutput(); string(out) != "express with debug\n" {
		t.Errorf("node: %v\n%s", err, out)
	}
}
