package daemons

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"rollcall/internal/pace"
	"rollcall/internal/sandbox"
)

// codeDeployAgent stands for the agent's process and files on one instance.
type codeDeployAgent struct {
	sb *sandbox.Sandbox
	id string
}

func (a codeDeployAgent) Running(context.Context) (running bool, _ string, _ error) {
	a.sb.Do(func() { running = a.sb.CodeDeploy.AgentRunning(a.id) })
	return running, "", nil
}

func (a codeDeployAgent) Installed(groupID string) (deployment string) {
	a.sb.Do(func() {
		for _, g := range a.sb.CodeDeploy.Groups() {
			if file := g.LastInstallFile(a.id); file != "" && (groupID == "" || groupID == g.ID) {
				deployment = path.Base(file)
			}
		}
	})
	return deployment
}

// link is a daemon's connection to everything.
type link struct {
	next   aws.HTTPClient
	dead   atomic.Bool
	thawAt atomic.Pointer[time.Time]
}

func (l *link) cut() { l.dead.Store(true) }

func (l *link) freeze(d time.Duration) { l.thawAt.Store(new(time.Now().Add(d))) }

func (l *link) Do(r *http.Request) (*http.Response, error) {
	if err := l.pass(r.Context()); err != nil {
		return nil, err
	}
	response, err := l.next.Do(r)
	if err != nil {
		return nil, err
	}
	if err := l.pass(r.Context()); err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}

func (l *link) pass(ctx context.Context) error {
	if thaw := l.thawAt.Load(); thaw != nil && time.Now().Before(*thaw) {
		if err := pace.Sleep(ctx, time.Until(*thaw)); err != nil {
			return err
		}
	}
	if l.dead.Load() {
		return context.Canceled // which the SDK does not retry
	}
	return nil
}

// disk is a copy of a state folder.
type disk struct {
	dir   string
	files map[string][]byte
}

func snapshot(dir string) disk {
	d := disk{dir, map[string][]byte{}}
	entries, _ := os.ReadDir(dir) // there may be no folder yet
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(dir, entry.Name())); err == nil {
			d.files[entry.Name()] = content
		}
	}
	return d
}

// restore ignores errors, whose only effect is a daemon that lost its state.
func (d disk) restore() {
	entries, _ := os.ReadDir(d.dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			_ = os.Remove(filepath.Join(d.dir, entry.Name()))
		}
	}
	for name, content := range d.files {
		_ = os.WriteFile(filepath.Join(d.dir, name), content, 0o600)
	}
}
