package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"

	"rollcall/internal/text"
)

// maxEntries refuses quickly what is plainly not a function's source.
const maxEntries = 500_000

// file is one entry of the zip.
type file struct {
	name string // in the zip
	path string // on disk
	size int64
	mode fs.FileMode
	// target is where a link leads.
	target string
}

// listing is what a source comes to.
type listing struct {
	source, root string
	files        []file
	total        int64
	// folders has every one that is not excluded.
	folders []string
	notes   []string
}

// list returns the source's entries in name order.
func list(source string, exclude []string) (*listing, error) {
	root, err := filepath.Abs(source)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	l := &listing{source: source, root: root}
	if info, err := os.Stat(root); err == nil && !info.IsDir() {
		return l, l.add(filepath.Base(source), root, info)
	}
	excluded, err := exclusions(root, exclude)
	if err == nil {
		err = l.walk(excluded)
	}
	if err != nil {
		return nil, err
	}
	if len(l.files) == 0 {
		return nil, fmt.Errorf("the folder %s is empty, or all of it is excluded", source)
	}
	l.sort()
	if err := l.resolveLinks(); err != nil {
		return nil, err
	}
	l.noteChanges()
	return l, nil
}

func (l *listing) sort() {
	slices.SortFunc(l.files, func(a, b file) int { return strings.Compare(a.name, b.name) })
}

// from returns the index of the first entry whose name is not before this one.
func (l *listing) from(name string) (int, bool) {
	return slices.BinarySearchFunc(l.files, name, func(f file, name string) int { return strings.Compare(f.name, name) })
}

// holdsFiles reports whether a folder has any entry below it.
func (l *listing) holdsFiles(folder string) bool {
	i, _ := l.from(folder + "/")
	return folder == "." || i < len(l.files) && strings.HasPrefix(l.files[i].name, folder+"/")
}

func (l *listing) walk(excluded *patternmatcher.PatternMatcher) error {
	visited := 0
	return filepath.WalkDir(l.root, func(at string, entry fs.DirEntry, err error) error {
		name, unrelated := filepath.Rel(l.root, at)
		if err := errors.Join(err, unrelated); err != nil || name == "." {
			return err
		}
		name = filepath.ToSlash(name)
		if visited++; visited > maxEntries {
			return fmt.Errorf("%s has over %d files and folders: %w", l.source, maxEntries, leaveOut("PATTERN"))
		}
		switch skip, err := excluded.MatchesOrParentMatches(name); {
		case err != nil:
			return err
		case skip && entry.IsDir() && !excluded.Exclusions():
			return filepath.SkipDir
		case skip:
			return nil
		case entry.IsDir():
			l.folders = append(l.folders, name)
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return l.add(name, at, info)
	})
}

func (l *listing) add(name, at string, info fs.FileInfo) (err error) {
	f := file{name: name, path: at, size: info.Size(), mode: 0o644}
	switch mode := info.Mode(); {
	case mode&fs.ModeSymlink != 0:
		f.mode = fs.ModeSymlink | 0o777
		f.target, err = os.Readlink(at)
		f.target = filepath.ToSlash(f.target)
	case !mode.IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder: %w", at, leaveOut(name))
	case isExecutable(at, mode):
		f.mode = 0o755
	case name == bootstrap:
		l.makeExecutable(&f)
	}
	l.files = append(l.files, f)
	if l.total += f.size; l.total > MaxUnzipped {
		return fmt.Errorf("%w: %w", tooLarge(l.source), leaveOut("PATTERN"))
	}
	return err
}

// makeExecutable is for a custom runtime's bootstrap, which must run even if it came through a system with no such bit.
func (l *listing) makeExecutable(f *file) {
	if f.mode == 0o644 {
		f.mode, l.notes = 0o755, append(l.notes, f.name+" is not executable, and is made so in the zip")
	}
}

// noteChanges says where the zip could behave differently from the folder.
// It seldom does, and keeping these things would give most folders another hash.
func (l *listing) noteChanges() {
	if empty := slices.DeleteFunc(slices.Clone(l.folders), l.holdsFiles); len(empty) > 0 {
		l.notes = append(l.notes, "empty folders are left out of the zip: "+text.Some(empty, 3)+"; put a file in any that the code needs")
	}
	if i := slices.IndexFunc(l.files, func(f file) bool {
		return strings.HasSuffix(f.name, ".pyc") && strings.Contains(f.name, "__pycache__/") || strings.HasSuffix(f.name, "__init.class")
	}); i >= 0 {
		l.notes = append(l.notes, "every file in the zip is dated 1980, so compiled files that are checked against their source's time, "+
			"such as "+l.files[i].name+", may be compiled again at each cold start")
	}
}
