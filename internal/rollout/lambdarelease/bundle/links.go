package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// layers is where Lambda unpacks a function's layers.
const layers = "/opt/"

// maxHops is Linux's own limit on the links in one path.
const maxHops = 40

// resolveLinks makes each link lead, once unpacked, where it leads now. Links stay links,
// because Node and others find a module's dependencies from its real path.
func (l *listing) resolveLinks() error {
	for i, f := range l.files {
		if f.mode&fs.ModeSymlink != 0 {
			l.files[i].target = l.portable(f)
		}
	}
	var emptyTargets []string
	for _, f := range l.files {
		if f.mode&fs.ModeSymlink == 0 {
			continue
		}
		end, err := l.follow(f.name)
		if err != nil {
			return fmt.Errorf("the symlink %s %w: %w", f.name, err, leaveOut(l.culprit(f.name)))
		}
		switch i, isFile := l.from(end); {
		case isFile && f.name == bootstrap:
			l.makeExecutable(&l.files[i])
		case !isFile && end != "" && !l.holdsFiles(end) && !slices.Contains(emptyTargets, end):
			emptyTargets = append(emptyTargets, end)
		}
	}
	for _, folder := range emptyTargets {
		l.files = append(l.files, file{name: folder + "/", mode: fs.ModeDir | 0o755})
	}
	l.sort()
	return nil
}

// portable rewrites a link that reaches the folder by way of where that is on this machine.
func (l *listing) portable(f file) string {
	from := filepath.Dir(f.path)
	to := f.target
	if !filepath.IsAbs(to) {
		if filepath.IsLocal(filepath.Join(filepath.Dir(f.name), to)) {
			return f.target
		}
		to = filepath.Join(from, to)
	}
	// Only the folders are resolved, so that a link to a link stays one.
	if parent, err := filepath.EvalSymlinks(filepath.Dir(to)); err == nil {
		to = filepath.Join(parent, filepath.Base(to))
	}
	inside, outside := filepath.Rel(l.root, to)
	relative, unrelated := filepath.Rel(from, to)
	if errors.Join(outside, unrelated) != nil || !filepath.IsLocal(inside) {
		return f.target
	}
	return filepath.ToSlash(relative)
}

// follow resolves a path among the zip's own entries, as Lambda's kernel will. It returns "" for one that leads into a layer.
func (l *listing) follow(name string) (string, error) {
	at, rest, hops := ".", strings.Split(name, "/"), 0
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		i, isEntry := l.from(next)
		switch {
		case !filepath.IsLocal(next):
			return "", errors.New("leaves the folder")
		case !isEntry && !l.holdsFiles(next) && !slices.Contains(l.folders, next):
			return "", fmt.Errorf("leads nowhere, because %s is missing or excluded", next)
		case !isEntry || l.files[i].mode&fs.ModeSymlink == 0:
			at = next
		case strings.HasPrefix(path.Clean(l.files[i].target)+"/", layers):
			return "", nil
		case path.IsAbs(l.files[i].target), filepath.IsAbs(l.files[i].target):
			return "", errors.New("leaves the folder, for " + l.files[i].target)
		case hops == maxHops:
			return "", errors.New("loops")
		default:
			rest, hops = append(strings.Split(l.files[i].target, "/"), rest...), hops+1
		}
	}
	return at, nil
}

// culprit is what to exclude for a bad link: the link, or all of the Python virtual environment that has it.
func (l *listing) culprit(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, err := os.Stat(filepath.Join(l.root, dir, "pyvenv.cfg")); err == nil || filepath.Base(dir) == ".venv" {
			return dir
		}
	}
	return name
}
