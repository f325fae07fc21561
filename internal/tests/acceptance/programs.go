package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"rollcall/internal/shell"
	"rollcall/internal/tests/acceptance/owned"
	"rollcall/internal/text"
)

const (
	modules   = "packaging/terraform"
	stagePath = "internal/tests/acceptance/stage"
)

func (r *run) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

// execute runs a program that ends if this process is killed, so that nothing goes on making resources behind the clean-up.
func (r *run) execute(ctx context.Context, dir string, variables []string, words ...string) (string, error) {
	// The caller's own settings could change an example, or send a story to another table, state or webhook.
	// A stand-in needs some, to suit its speed.
	environ := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return r.Speed == 1 && (strings.HasPrefix(v, "TF_") || strings.HasPrefix(v, "ROLLCALL_"))
	})
	environ = append(environ, "AWS_REGION="+r.aws.Region, "ROLLCALL_TABLE="+table, "ROLLCALL_OPERATOR=acceptance", "CHECKPOINT_DISABLE=1")
	said, err := shell.Run(ctx, "cd "+shellquote.Join(dir)+" && exec "+shellquote.Join(words...), append(environ, variables...))
	if err != nil {
		// What Terraform prints before its error, or before a plan that should be empty, is only progress.
		said = said[max(strings.Index(said, "\nError: "), strings.Index(said, "will perform the following"), 0):]
		return said, fmt.Errorf("%s %s: %w\n%s", filepath.Base(words[0]), words[1], err, said)
	}
	return said, nil
}

// released finds one file of the release.
func (r *run) released(ending string) (string, error) {
	paths, _ := filepath.Glob(filepath.Join(r.Release, "rollcall_*"+ending)) // a bad pattern finds none
	if len(paths) != 1 {
		return "", fmt.Errorf("%s must hold one release, and has %s that end in %s", r.Release, text.Count(len(paths), "file"), ending)
	}
	return paths[0], nil
}

// prepare unpacks the CLI from a release, which it builds unless it was given one, and copies the configurations.
func (r *run) prepare(ctx context.Context) (err error) {
	if r.Release == "" {
		r.Release = r.path("dist")
		targets := slices.Compact([]string{"linux/amd64", runtime.GOOS + "/" + runtime.GOARCH})
		_, err = r.execute(ctx, ".", nil, "make", "dist", "DIST="+r.Release, "TARGETS="+strings.Join(targets, " "), "SIGNING_KEY=")
	} else {
		r.Release, err = filepath.Abs(r.Release)
	}
	if err != nil {
		return err
	}
	archive, err := r.released("_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz")
	if err == nil {
		_, err = r.execute(ctx, r.dir, nil, "tar", "-xzf", archive, "rollcall")
	}
	if err != nil {
		return err
	}
	for _, dir := range []string{modules, stagePath} {
		if err := r.copyConfigurations(dir); err != nil {
			return err
		}
	}
	return r.writeTerraformSettings()
}

// copyConfigurations leaves behind any state or variables from a run by hand, which could name other resources.
func (r *run) copyConfigurations(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".terraform":
			return fs.SkipDir
		case !slices.Contains([]string{".tf", ".tftpl"}, filepath.Ext(path)) || strings.HasSuffix(path, "override.tf"):
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return write(r.path(path), content)
	})
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func (r *run) writeTerraformSettings() error {
	// The cache saves downloading the AWS provider for each story.
	cache := fmt.Sprintf("plugin_cache_dir = %q\nplugin_cache_may_break_dependency_lock_file = true\n", r.path("cache"))
	others := `direct { exclude = ["terraform.local/*/*"] }`
	if r.ProviderMirror != "" {
		mirror, err := filepath.Abs(r.ProviderMirror)
		if err != nil {
			return err
		}
		cache, others = "", fmt.Sprintf("filesystem_mirror { path = %q }", mirror)
	}
	if err := os.Mkdir(r.path("cache"), 0o700); err != nil {
		return err
	}
	const settings = "%sprovider_installation {\nfilesystem_mirror { path = %q }\n%s\n}\n"
	return write(r.path("terraformrc"), fmt.Appendf(nil, settings, cache, filepath.Join(r.Release, "providers"), others))
}

// variables are a configuration's, as JSON takes them.
type variables map[string]any

// workspace is one configuration, and its state.
type workspace struct {
	*run
	configuration string
	variables     variables
}

// open initialises a configuration. An override file gives its providers the tag, the account and, for rollcall, a role.
func (r *run) open(ctx context.Context, configuration, role string) (*workspace, error) {
	w := &workspace{r, r.path(configuration), variables{}}
	override := fmt.Sprintf("provider \"aws\" {\nallowed_account_ids = [%q]\ndefault_tags { tags = { %q = %q } }\n}\n",
		r.Account, owned.Tag, r.aws.Region)
	if role != "" {
		override += fmt.Sprintf("provider \"rollcall\" {\ntable = %q\nassume_role { role_arn = %q }\n}\n", table, r.roleARN(role))
	}
	if err := write(filepath.Join(w.configuration, "override.tf"), []byte(override)); err != nil {
		return nil, err
	}
	_, err := w.terraform(ctx, "init")
	return w, err
}

func (w *workspace) terraform(ctx context.Context, args ...string) (string, error) {
	values, err := json.Marshal(w.variables)
	if err == nil {
		err = write(filepath.Join(w.configuration, "terraform.tfvars.json"), values)
	}
	if err != nil {
		return "", err
	}
	settings := []string{"TF_CLI_CONFIG_FILE=" + w.path("terraformrc"), "TF_INPUT=0", "TF_CLI_ARGS=-no-color"}
	return w.execute(ctx, w.configuration, settings, append([]string{w.Terraform}, args...)...)
}

// apply changes some variables, and applies.
func (w *workspace) apply(ctx context.Context, changed variables) (string, error) {
	maps.Copy(w.variables, changed)
	return w.terraform(ctx, "apply", "-auto-approve")
}

// converge is apply, after which a plan must be empty.
func (w *workspace) converge(ctx context.Context, changed variables) error {
	if _, err := w.apply(ctx, changed); err != nil {
		return err
	}
	if _, err := w.terraform(ctx, "plan", "-detailed-exitcode"); err != nil {
		return fmt.Errorf("the plan after the apply is not empty: %w", err)
	}
	return nil
}
