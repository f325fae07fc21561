// Package docs holds only tests, which keep these pages true to the tree.
package docs

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

var layoutLine = regexp.MustCompile(`(?m)^( *)([a-z0-9/-]+)/`)

// layout returns the folders that the architecture page draws.
func layout(t *testing.T) map[string]bool {
	drawing := strings.Split(read(t, "contributing/architecture.md"), "```")[1]
	folders := map[string]bool{}
	var parents []string
	for _, line := range layoutLine.FindAllStringSubmatch(drawing, -1) {
		parents = append(parents[:len(line[1])/2], line[2])
		folders[path.Join(parents...)] = true
	}
	return folders
}

// Where the page opens a folder up, it must name all that is in it.
func TestTheLayoutMatchesTheTree(t *testing.T) {
	drawn, opened := layout(t), map[string]bool{}
	for folder := range drawn {
		if _, err := os.Stat("../" + folder); err != nil {
			t.Errorf("the page has a folder that the tree lacks: %v", err)
		}
		opened[path.Dir(folder)] = true
	}
	if !opened["internal"] {
		t.Fatalf("this is not the layout: %v", slices.Sorted(maps.Keys(drawn)))
	}
	for parent := range opened {
		sources, _ := filepath.Glob(path.Join("..", parent, "*/*.go")) // the pattern is sound
		for _, source := range sources {
			if folder := strings.TrimPrefix(path.Dir(source), "../"); !drawn[folder] {
				t.Errorf("the page lacks %s", folder)
				drawn[folder] = true
			}
		}
	}
}

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInLinks = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func pagesIn(folder string) []string {
	pages, _ := filepath.Glob(path.Join(folder, "*.md")) // the pattern is sound
	return pages
}

func TestTheManualHasFewPages(t *testing.T) {
	const most = 18
	if pages := pagesIn("."); len(pages) > most {
		t.Errorf("%d pages stand directly under docs/, want at most %d: %v", len(pages), most, pages)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range slices.Concat(pagesIn("."), pagesIn("contributing"), pagesIn("..")) {
		for _, found := range link.FindAllStringSubmatch(read(t, page), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = path.Join(path.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(h []string) bool {
				return strings.ReplaceAll(notInLinks.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}
