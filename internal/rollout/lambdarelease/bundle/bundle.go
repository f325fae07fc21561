// Package bundle turns a folder or a file into a Lambda zip whose bytes depend on
// nothing but the files' names, contents and execute bits.
package bundle

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// MaxUnzipped is Lambda's limit, which a function's layers count against too.
const MaxUnzipped = 250 << 20

// epoch is every entry's time. A zip can hold none earlier.
var epoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

// Bundle is a zip on disk. It is never held in memory.
type Bundle struct {
	*os.File
	Size, Unzipped int64
	SHA256         [sha256.Size]byte
}

// Progress is told how many of the total bytes have been read.
type Progress func(done, total int64)

// Open zips a folder or one file. A .zip or .jar is checked, and left untouched.
func Open(ctx context.Context, source string, progress Progress) (*Bundle, error) {
	info, err := os.Stat(source)
	if err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	var b *Bundle
	if extension := strings.ToLower(filepath.Ext(source)); info.Mode().IsRegular() && (extension == ".zip" || extension == ".jar") {
		b, err = prebuilt(ctx, source, progress)
	} else {
		b, err = build(ctx, source, progress)
	}
	if err == nil {
		sum := sha256.New()
		b.Size, err = io.Copy(sum, io.NewSectionReader(b.File, 0, 1<<62))
		sum.Sum(b.SHA256[:0])
	}
	if err != nil && b != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, err
}

func tooLarge(source string) error {
	return fmt.Errorf("%s is over Lambda's limit of %d MiB unzipped", source, MaxUnzipped>>20)
}

// prebuilt reads every entry, since only that checks its checksum.
func prebuilt(ctx context.Context, path string, progress Progress) (*Bundle, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	b := &Bundle{File: file}
	info, err := file.Stat()
	if err != nil {
		return b, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return b, fmt.Errorf("%s is a corrupt zip: %w", path, err)
	}
	files := 0
	for _, entry := range archive.File {
		if b.Unzipped += int64(min(entry.UncompressedSize64, MaxUnzipped+1)); b.Unzipped > MaxUnzipped {
			return b, tooLarge(path)
		}
		if !entry.Mode().IsDir() {
			files++
		}
	}
	if files == 0 {
		return b, fmt.Errorf("%s is an empty zip", path)
	}
	meter := &meter{ctx: ctx, total: b.Unzipped, progress: progress}
	for _, entry := range archive.File {
		content, err := entry.Open()
		if err == nil {
			_, err = io.Copy(meter, content)
			err = errors.Join(err, content.Close())
		}
		if err != nil {
			return b, fmt.Errorf("%s is a corrupt zip: %s: %w", path, entry.Name, err)
		}
	}
	return b, nil
}

func build(ctx context.Context, source string, progress Progress) (*Bundle, error) {
	files, total, err := list(source)
	if err != nil {
		return nil, err
	}
	out, err := os.CreateTemp("", "rollcall-*.zip")
	if err != nil {
		return nil, err
	}
	b := &Bundle{File: out, Unzipped: total}
	// With no name, it goes when the process does, however that ends.
	if err := os.Remove(out.Name()); err != nil {
		return b, err
	}
	buffer := bufio.NewWriterSize(out, 256<<10)
	archive, meter := zip.NewWriter(buffer), &meter{ctx: ctx, total: total, progress: progress}
	for _, f := range files {
		if err := add(archive, f, meter); err != nil {
			return b, fmt.Errorf("zip %s: %w", f.path, err)
		}
	}
	return b, errors.Join(archive.Close(), buffer.Flush())
}

func add(archive *zip.Writer, f file, meter io.Writer) error {
	header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: epoch}
	header.SetMode(0o644)
	// A custom runtime's bootstrap must run, even if it came through a system with no such bit.
	if f.executable || f.name == "bootstrap" {
		header.SetMode(0o755)
	}
	entry, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	content, err := os.Open(f.path)
	if err != nil {
		return err
	}
	n, err := io.Copy(io.MultiWriter(entry, meter), io.LimitReader(content, f.size+1))
	if err == nil && n != f.size {
		err = errors.New("it changed while it was being read")
	}
	return errors.Join(err, content.Close())
}

// meter counts bytes, and is where an interrupt is noticed.
type meter struct {
	ctx         context.Context
	done, total int64
	progress    Progress
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	if m.progress != nil {
		m.progress(m.done, m.total)
	}
	return len(p), m.ctx.Err()
}
