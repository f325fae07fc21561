package layout

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A rollout can be run by other callers than the CLI, so only package usage may know how flags are written.
func TestOnlyUsageSpellsFlags(t *testing.T) {
	flag := regexp.MustCompile(`[ "]--[a-z]|rollcall (codedeploy|ecs|lambda|batch|rollouts|init)\b`)
	files, _ := filepath.Glob("../../rollout/*.go") // the patterns are sound
	inKinds, _ := filepath.Glob("../../rollout/*/*.go")
	if len(files) == 0 || len(inKinds) == 0 {
		t.Fatal("found no source")
	}
	for _, file := range append(files, inKinds...) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(file, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind == token.STRING && flag.MatchString(literal) && !strings.HasSuffix(file, "_test.go") {
				t.Errorf("%s names a flag or a command: %s", file, literal)
			}
		}
	}
}
