package config

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxFileSize is the size of the largest settings file, in bytes.
const MaxFileSize = 64 << 10

// readText returns a file as UTF-8 with Unix line ends, however it was saved.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	defer func() { _ = f.Close() }() // it was only read
	text, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("%s: a settings file may be at most %d KiB", path, MaxFileSize>>10)
	}
	if order := utf16Order(text); order != nil {
		if len(text)%2 != 0 {
			return nil, fmt.Errorf("%s: the file is UTF-16, but ends in the middle of a character", path)
		}
		units := make([]uint16, len(text)/2)
		for i := range units {
			units[i] = order.Uint16(text[2*i:])
		}
		text = []byte(string(utf16.Decode(units)))
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: this is not UTF-8 or UTF-16 text; save the file as UTF-8", path, i+1)
		}
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text, nil
}

// utf16Order is nil for anything but UTF-16. Without a byte-order mark, the
// first character tells, because in a valid file that is ASCII.
func utf16Order(text []byte) binary.ByteOrder {
	if len(text) < 2 {
		return nil
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if first := order.Uint16(text); first == 0xfeff || first > 0 && first < utf8.RuneSelf {
			return order
		}
	}
	return nil
}
