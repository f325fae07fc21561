//go:build unix

package bundle

import (
	"io/fs"
	"os"
)

// Scratch returns a file with no name, which goes when the process does, however that ends.
func Scratch() (*os.File, error) {
	file, err := os.CreateTemp("", "rollcall-*.zip")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func isExecutable(_ string, mode fs.FileMode) bool { return mode&0o100 != 0 }
