package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size of the largest settings file, in bytes.
const MaxFileSize = 64 << 10

// readText returns a file as UTF-8 with Unix line ends. It may be UTF-16, if a byte-order mark says so.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	defer func() { _ = f.Close() }() // it was only read
	text, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s: a settings file may be at most %d KiB", path, MaxFileSize>>10)
	}
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	}
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	text = []byte(unixLines.Replace(string(text)) + "\n")
	// The decoder puts U+FFFD in place of what it cannot read.
	if i := bytes.IndexAny(text, "\x00\uFFFD"); i >= 0 {
		return nil, fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, lineAt(text, i))
	}
	return text, nil
}

var unixLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
