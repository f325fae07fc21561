package bundle

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"rollcall/internal/usage"
)

// Prebuilt checks a zip that someone else has made, and takes the file over. The path is only for errors.
func Prebuilt(ctx context.Context, file *os.File, path string, progress Progress) (*Bundle, error) {
	return hashed(check(ctx, file, path, progress))
}

// whyUnusable says what would keep the function from finding or running an entry, or returns "".
func whyUnusable(entry *zip.FileHeader) string {
	switch mode := entry.Mode(); {
	case strings.Contains(entry.Name, `\`):
		return "has a backslash, which Lambda takes for part of a name"
	case !filepath.IsLocal(entry.Name):
		return "lies outside the zip's own folder"
	case !mode.IsRegular():
	case path.Clean(entry.Name) == bootstrap && mode&0o001 == 0:
		return "is not executable"
	case mode.Perm() != 0 && mode&0o004 == 0:
		return "can be read only by its owner, and Lambda runs as another user"
	}
	return ""
}

// check reads every entry, since only that checks its checksum.
func check(ctx context.Context, file *os.File, path string, progress Progress) (*Bundle, error) {
	b := &Bundle{File: file}
	info, err := file.Stat()
	if err != nil {
		return b, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return b, fmt.Errorf("%s is a corrupt zip: %w", path, err)
	}
	files := 0
	for _, entry := range archive.File {
		if b.Unzipped += int64(min(entry.UncompressedSize64, MaxUnzipped+1)); b.Unzipped > MaxUnzipped {
			return b, tooLarge(path)
		}
		if problem := whyUnusable(&entry.FileHeader); problem != "" {
			return b, usage.Advise("%s cannot work on Lambda: %.200q %s. Zip it again, or give the folder as %s",
				path, entry.Name, problem, usage.Source)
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
