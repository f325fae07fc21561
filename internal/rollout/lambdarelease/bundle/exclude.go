package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rollcall/internal/usage"
)

// IgnoreFile lies at the top of a source folder, and has one pattern to exclude on each line.
const IgnoreFile = ".rollcallignore"

const maxIgnoreFile = 64 << 10

func leaveOut(pattern string) error {
	return usage.Advise("leave it out with %s %s, or with a line in %s", usage.Exclude, pattern, IgnoreFile)
}

// CheckPatterns refuses one that is malformed.
func CheckPatterns(patterns []string) error {
	_, err := compile(patterns)
	return err
}

// exclusions puts the given patterns after the file's, so that they have the last word.
func exclusions(root string, given []string) (*patternmatcher.PatternMatcher, error) {
	path := filepath.Join(root, IgnoreFile)
	if info, err := os.Stat(path); err == nil && (info.Size() > maxIgnoreFile || !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%s must be a file of at most %d KiB", path, maxIgnoreFile>>10)
	}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	patterns := []string{"/" + IgnoreFile}
	for line := range bytes.Lines(content) {
		if pattern := strings.TrimSpace(string(line)); pattern != "" && pattern[0] != '#' {
			patterns = append(patterns, pattern)
		}
	}
	if err := CheckPatterns(patterns); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return compile(append(patterns, given...))
}

// compile lets a pattern with no slash inside it match at any depth, as in a .gitignore.
func compile(patterns []string) (*patternmatcher.PatternMatcher, error) {
	var rooted []string
	for _, written := range patterns {
		pattern, keeps := strings.CutPrefix(strings.TrimRight(written, "/"), "!")
		if _, err := filepath.Match(pattern, ""); err != nil || pattern == "" {
			return nil, fmt.Errorf("%.200q is not a pattern such as *.pyc or /tests", written)
		}
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		if pattern = strings.TrimPrefix(pattern, "/"); keeps {
			pattern = "!" + pattern
		}
		rooted = append(rooted, pattern)
	}
	return patternmatcher.New(rooted)
}
