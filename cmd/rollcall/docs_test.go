package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/demo/sample"
)

var (
	consoleBlock = regexp.MustCompile("(?s)(?:<!-- scene: ([a-z ]+) -->\n)?```console\n(.*?)```")
	rolloutID    = regexp.MustCompile(`\d{8}-\d{6}-\w{6}`)
	deploymentID = regexp.MustCompile(`d-[A-Z0-9]{9}`)
	// untried matches a command where the test would not run it: in a table's cell, or in a plain block.
	untried = regexp.MustCompile("(?m)\\| `(rollcall [^`]+)` \\||^(rollcall [a-z]+ .*--.*)$")
)

// TestTheDocsShowRealOutput runs every console block. In the output that one shows, a line of three dots stands for any lines.
func TestTheDocsShowRealOutput(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md") // the pattern is sound
	for _, page := range append(pages, "../../README.md") {
		page, err := filepath.Abs(page)
		must(t, err)
		t.Run(filepath.Base(page), func(t *testing.T) { checkPage(t, page) })
	}
}

func checkPage(t *testing.T, page string) {
	content, err := os.ReadFile(page)
	must(t, err)
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("build", 0o700))
	must(t, os.WriteFile("build/main.py", []byte("def handle(event, context): return 2\n"), 0o600))
	written := string(content)
	for blocks := consoleBlock.FindAllStringSubmatch(written, -1); len(blocks) > 0; {
		scene := scenes[blocks[0][1]]
		if scene == nil {
			t.Fatalf("no scene is known for:\n%s", blocks[0][0])
		}
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)))
			a, err := sample.Open(t.Context(), "rollcall")
			must(t, err)
			t.Cleanup(a.Close)
			a.AddECS("rollcall")
			time.Sleep(10 * time.Second)
			s := shell{T: t, aws: a.Config(), vars: map[string]string{"ROLLCALL_OPERATOR": "ci@runner"}}
			scene(s, a)
			for first := true; len(blocks) > 0 && (first || blocks[0][1] == ""); first, blocks = false, blocks[1:] {
				written = strings.Replace(written, "```console\n"+blocks[0][2], "```console\n"+s.replay(a, blocks[0][2]), 1)
			}
		})
	}
	if *update {
		must(t, os.WriteFile(page, []byte(written), 0o600))
	}
	for _, found := range untried.FindAllStringSubmatch(written, -1) {
		command := found[1] + found[2]
		if slices.Contains([]string{"README.md", "runbook.md"}, filepath.Base(page)) && !strings.Contains(written, "\n$ "+command+"\n") {
			t.Errorf("no console block runs %s", command)
		}
	}
}

// replay runs a block's commands, and with -update returns it with their output.
func (s shell) replay(a *sample.Account, block string) (replayed string) {
	status := exitDone
	for _, entry := range strings.Split("\n"+strings.TrimSuffix(block, "\n"), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(entry+"\n", "\n")
		var said string
		typed := s.withRealIDs(a, command)
		switch args := strings.Fields(typed); {
		case command == "echo $?":
			said, status = fmt.Sprintln(status), exitDone
		case status != exitDone:
			s.Errorf("the command before %q exited %d, which the page does not show", command, status)
		case args[0] == "aws":
			s.follow(outcome{stdout: " " + command})
		default:
			var out outcome
			out, status = s.exec(args[1:])
			said = out.both
		}
		switch said = elideLike(shown, said); {
		case *update:
			command, shown = typed, said
		case varying.ReplaceAllString(said, "#") != varying.ReplaceAllString(shown, "#"):
			s.Errorf("$ %s\nprints something else; if that is right, run with -update:\n%s", command, said)
		}
		replayed += "$ " + command + "\n" + shown
	}
	if status != exitDone {
		s.Errorf("a block ends with the status %d, which it does not show:\n%s", status, replayed)
	}
	return replayed
}

// elideLike keeps as many lines at the start and the end as the page shows around its three dots.
func elideLike(shown, said string) string {
	page, lines := slices.Collect(strings.Lines(shown)), slices.Collect(strings.Lines(said))
	dots := slices.Index(page, "...\n")
	if dots < 0 || len(lines) < len(page) {
		return said
	}
	return strings.Join(slices.Replace(lines, dots, len(lines)-len(page[dots+1:]), "...\n"), "")
}

// withRealIDs takes any id in a command for that of the last rollout or deployment.
func (s shell) withRealIDs(a *sample.Account, command string) string {
	command = rolloutID.ReplaceAllStringFunc(command, func(string) string { ids, _ := s.listed(""); return ids[0] })
	return deploymentID.ReplaceAllStringFunc(command, func(string) (id string) {
		a.Do(func() { id = a.CodeDeploy.Deployments()[len(a.CodeDeploy.Deployments())-1].ID })
		return id
	})
}
