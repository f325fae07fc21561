package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommandLine(t *testing.T) {
	for args, want := range map[string]struct {
		exit           int
		stdout, stderr string
	}{
		"--version":       {exitOK, "rollcalld ", ""},
		"--help":          {exitOK, "--codedeploy-max-wait", ""},
		"-h":              {exitOK, "Usage:", ""},
		"start":           {exitSettings, "", `unexpected argument "start"`},
		"--tabel x":       {exitSettings, "", "the nearest valid flag is --table"},
		"--table":         {exitSettings, "", "needs an argument"},
		"--lease-ttl 15":  {exitSettings, "", "must be a duration"},
		"--config absent": {exitSettings, "", "absent"},
	} {
		t.Run(args, func(t *testing.T) {
			t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			var stdout, stderr strings.Builder
			exit := run(strings.Fields(args), nil, &stdout, &stderr)
			if exit != want.exit || !strings.Contains(stdout.String(), want.stdout) || !strings.Contains(stderr.String(), want.stderr) {
				t.Errorf("got exit %d, stdout %q, stderr %q; want %+v", exit, &stdout, &stderr, want)
			}
		})
	}
}

func TestBootID(t *testing.T) {
	path := filepath.Join(t.TempDir(), "boot_id")
	first, err := bootID(path)
	if second, _ := bootID(path); err == nil || first == "" || first == second {
		t.Errorf("with no file: got %q, then %q (%v); want two different ids and an error", first, second, err)
	}
	if err := os.WriteFile(path, []byte("0a1b-2c\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if id, err := bootID(path); id != "0a1b-2c" || err != nil {
		t.Errorf("got %q, %v", id, err)
	}
}
