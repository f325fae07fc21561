// Package bundle turns a folder or a file into a Lambda zip whose bytes depend on
// nothing but the files' names, contents, links and execute bits.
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

	"rollcall/internal/usage"
)

// MaxUnzipped is Lambda's limit, which a function's layers count against too.
const MaxUnzipped = 250 << 20

// bootstrap is the program that a custom runtime starts.
const bootstrap = "bootstrap"

// epoch is every entry's time. A zip can hold none earlier.
var epoch = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

// Bundle is a zip on disk. It is never held in memory.
type Bundle struct {
	*os.File
	Size, Unzipped int64
	SHA256         [sha256.Size]byte
	// Notes say where the zip may not behave as its folder does.
	Notes []string
	// Secrets names the files that look like one.
	Secrets []string
	// FromFolder says that patterns can leave files out of it.
	FromFolder bool
}

// Progress is told how many of the total bytes have been read.
type Progress func(done, total int64)

// Open zips a folder, less what the patterns exclude, or one file. A .zip or .jar is checked, and left untouched.
func Open(ctx context.Context, source string, exclude []string, progress Progress) (*Bundle, error) {
	info, err := os.Stat(source)
	switch extension := strings.ToLower(filepath.Ext(source)); {
	case err != nil:
		return nil, fmt.Errorf("the source: %w", err)
	case !info.IsDir() && len(exclude) > 0:
		return nil, usage.Errorf("%s applies only to a folder, and %s is a file", usage.Exclude, source)
	case !info.Mode().IsRegular() || extension != ".zip" && extension != ".jar":
		return hashed(build(ctx, source, exclude, progress))
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	return Prebuilt(ctx, file, source, progress)
}

// hashed completes a bundle, or closes one that has failed.
func hashed(b *Bundle, err error) (*Bundle, error) {
	if err == nil {
		sum := sha256.New()
		b.Size, err = io.Copy(sum, io.NewSectionReader(b.File, 0, 1<<62))
		sum.Sum(b.SHA256[:0])
	}
	if err == nil {
		err = b.findSecrets()
	}
	if err != nil && b != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, err
}

func tooLarge(source string) error {
	return fmt.Errorf("%s is over Lambda's limit of %d MiB unzipped", source, MaxUnzipped>>20)
}

func build(ctx context.Context, source string, exclude []string, progress Progress) (*Bundle, error) {
	l, err := list(source, exclude)
	if err != nil {
		return nil, err
	}
	out, err := Scratch()
	if err != nil {
		return nil, err
	}
	b := &Bundle{File: out, Unzipped: l.total, Notes: l.notes, FromFolder: l.files[0].path != l.root}
	buffer := bufio.NewWriterSize(out, 256<<10)
	archive, meter := zip.NewWriter(buffer), &meter{ctx: ctx, total: l.total, progress: progress}
	for _, f := range l.files {
		if err := add(archive, f, meter); err != nil {
			return b, fmt.Errorf("zip %s: %w", f.path, err)
		}
	}
	return b, errors.Join(archive.Close(), buffer.Flush())
}

func add(archive *zip.Writer, f file, meter io.Writer) error {
	header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: epoch}
	header.SetMode(f.mode)
	entry, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	if !f.mode.IsRegular() {
		_, err = io.WriteString(entry, f.target) // a link's content is its target, and a folder has none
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
