package bundle

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxEntries stops links that fan out without ever looping.
const maxEntries = 500_000

// file is one entry of the zip.
type file struct {
	name       string // in the zip
	path       string // on disk
	size       int64
	executable bool
}

type lister struct {
	source, root string
	files        []file
	total        int64
	visited      int
}

// list returns the source's files in name order. A link is replaced by what it
// leads to, because Lambda does not promise to follow one.
func list(source string) ([]file, int64, error) {
	root, err := filepath.Abs(source)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, 0, err
	}
	l, name := &lister{source: source, root: root}, ""
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		name = filepath.Base(source)
	}
	if err := l.visit(name, root, nil); err != nil {
		return nil, 0, err
	}
	if len(l.files) == 0 {
		return nil, 0, fmt.Errorf("the folder %s is empty", source)
	}
	slices.SortFunc(l.files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return l.files, l.total, nil
}

// visit takes a path with no links in it, and the folders that led there.
func (l *lister) visit(name, at string, above []string) error {
	info, err := os.Stat(at)
	switch l.visited++; {
	case err != nil:
		return err
	case l.visited > maxEntries:
		return fmt.Errorf("%s has over %d files and folders", l.source, maxEntries)
	case slices.Contains(above, at):
		return fmt.Errorf("the symlink %s loops", name)
	case info.Mode().IsRegular():
		l.files = append(l.files, file{name, at, info.Size(), info.Mode()&0o100 != 0})
		if l.total += info.Size(); l.total > MaxUnzipped {
			return tooLarge(l.source)
		}
		return nil
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", at)
	}
	entries, err := os.ReadDir(at)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		childName, child := path.Join(name, entry.Name()), filepath.Join(at, entry.Name())
		if entry.Type()&os.ModeSymlink != 0 {
			if child, err = l.follow(childName, child); err != nil {
				return err
			}
		}
		if err := l.visit(childName, child, append(slices.Clip(above), at)); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) follow(name, link string) (string, error) {
	target, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", fmt.Errorf("the symlink %s loops or leads nowhere: %w", name, err)
	}
	if inside, err := filepath.Rel(l.root, target); err != nil || !filepath.IsLocal(inside) {
		return "", fmt.Errorf("the symlink %s leaves the folder, for %s", name, target)
	}
	return target, nil
}
