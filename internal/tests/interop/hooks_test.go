//go:build interop

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rollcall/agent/config"
	"rollcall/internal/cloud/asg"
)

const hookGuard = "ignore_changes = [initial_lifecycle_hook]"

// edit replaces text in one of the configuration's files, and returns the way back.
func (tf *Tofu) edit(file, old, replacement string) (undo func()) {
	tf.t.Helper()
	file = filepath.Join(tf.Dir, file)
	content, err := os.ReadFile(file)
	tf.must(err)
	if strings.Count(string(content), old) != 1 {
		tf.t.Fatalf("want %q once in %s", old, file)
	}
	tf.must(os.WriteFile(file, []byte(strings.Replace(string(content), old, replacement, 1)), 0o644))
	return func() { tf.must(os.WriteFile(file, content, 0o644)) }
}

// destroysTheGroup reports whether an apply would.
func (tf *Tofu) destroysTheGroup() bool {
	tf.t.Helper()
	tf.Must("plan", "-out=plan")
	var plan struct {
		Changes []struct {
			Address string
			Change  struct{ Actions []string }
		} `json:"resource_changes"`
	}
	tf.must(json.Unmarshal([]byte(tf.Must("show", "-json", "plan")), &plan))
	for _, c := range plan.Changes {
		if c.Address == "aws_autoscaling_group.this" {
			return slices.Contains(c.Change.Actions, "delete")
		}
	}
	tf.t.Fatal("the plan has no Auto Scaling group")
	return false
}

// guardsItsHook requires that an example's group outlasts a further hook, and only thanks to its guard.
func (tf *Tofu) guardsItsHook(file string) {
	tf.t.Helper()
	const block = "initial_lifecycle_hook {\n"
	defer tf.edit(file, block, block+"name = \"more\"\nlifecycle_transition = \"autoscaling:EC2_INSTANCE_LAUNCHING\"\n}\n"+block)()
	if tf.destroysTheGroup() {
		tf.t.Error("a further hook destroys the group")
	}
	tf.edit(file, hookGuard, "")
	if !tf.destroysTheGroup() {
		tf.t.Error("the group stays without its guard too, so this test proves nothing")
	}
}

var hclBlock = regexp.MustCompile("(?s)```hcl\n(.*?)```")

// documented returns the code blocks that have a phrase, from the pages that match a pattern.
func documented(t *testing.T, pattern, phrase string) (blocks []string) {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(Root(t), pattern)) // the pattern is sound
	for _, page := range pages {
		content, err := os.ReadFile(page)
		check(t, err)
		for _, found := range hclBlock.FindAllStringSubmatch(string(content), -1) {
			if strings.Contains(found[1], phrase) {
				blocks = append(blocks, found[1])
			}
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("no block in %s has %q", pattern, phrase)
	}
	return blocks
}

func TestInteropNoPageGivesAnInitialHookWithoutItsGuard(t *testing.T) {
	for _, block := range documented(t, "docs/*.md", "initial_lifecycle_hook {") {
		if !strings.Contains(block, hookGuard) {
			t.Errorf("this would destroy a group that exists:\n%s", block)
		}
	}
}

func TestInteropAddingTheHookAsDocumentedKeepsTheGroup(t *testing.T) {
	t.Parallel()
	moto := Moto(t)
	tf := NewTofu(t, "internal/tests/interop/testdata/hooks", *moto.BaseEndpoint)
	hasHook := func(group string) bool {
		hooks, err := asg.New(moto).Hooks(t.Context(), group)
		check(t, err)
		return slices.ContainsFunc(hooks, func(h asg.Hook) bool { return h.Name == config.Default().Launch.Hook })
	}
	tf.Must("apply", "-auto-approve")

	withoutResource := tf.edit("main.tf", "# beside the group", documented(t, "docs/install.md", `"aws_autoscaling_lifecycle_hook"`)[0])
	if tf.destroysTheGroup() {
		t.Fatal("the hook's resource destroys the group")
	}
	tf.Must("apply", "plan")
	if !hasHook("web-1") {
		t.Error("the group that exists did not get the hook")
	}

	// The resource goes, so that only the block can give the next group its hook.
	withoutResource()
	tf.edit("main.tf", "# inside the group", documented(t, "docs/install.md", "initial_lifecycle_hook {")[0])
	if tf.destroysTheGroup() {
		t.Error("the guarded block destroys the group")
	}
	guardAgain := tf.edit("main.tf", hookGuard, "")
	if !tf.destroysTheGroup() {
		t.Error("the group stays without the guard too, so this test proves nothing")
	}
	guardAgain()

	tf.set("generation=2")
	tf.Must("apply", "-auto-approve")
	if !hasHook("web-2") {
		t.Error("the guard kept the hook from the next group")
	}
}
