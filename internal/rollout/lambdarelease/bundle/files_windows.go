package bundle

import (
	"bytes"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Scratch returns a file that goes when the process does, however that ends.
func Scratch() (*os.File, error) {
	name := filepath.Join(os.TempDir(), "rollcall-"+rand.Text()+".zip")
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

// isExecutable goes by the first bytes, since Windows keeps no such bit and a program without it would fail on Lambda.
func isExecutable(path string, _ fs.FileMode) bool {
	file, err := os.Open(path)
	if err != nil {
		return false // zipping it reports this
	}
	defer func() { _ = file.Close() }() // it was only read
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return bytes.HasPrefix(start, []byte("#!")) || string(start) == "\x7fELF"
}
