package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rollcall/internal/demo/sample"
	"rollcall/internal/notify"
	"rollcall/internal/sandbox/cloudwatch"
)

const (
	deployWorker = "ecs deploy --cluster prod --service worker "
	secretURL    = "https://hooks.example.com/T000/s3cr3t"
	// helpURL is where a redirect leads.
	helpURL = "https://help.example.com/"
)

// receiver is a webhook.
type receiver func(*http.Request) (status int, _ error)

func (r receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	status, err := r(request)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Body: http.NoBody, Header: http.Header{"Location": {helpURL}}}, nil
}

func (s *shell) listen() *[]notify.Message {
	var got []notify.Message
	s.vars = map[string]string{"ROLLCALL_NOTIFY": secretURL}
	s.web = receiver(func(r *http.Request) (int, error) {
		body, err := io.ReadAll(r.Body)
		got = append(got, decode[notify.Message](s, string(body)))
		return http.StatusOK, err
	})
	return &got
}

func withWorker(t *testing.T, test func(s shell, a *sample.Account, serves func(string) bool, next string)) {
	inSample(t, func(s shell, a *sample.Account) {
		a.AddECS("rollcall")
		time.Sleep(10 * time.Second)
		test(s, a, func(digest string) (all bool) {
			a.Do(func() {
				tasks := a.Worker.Service.Tasks()
				all = len(tasks) == 1 && tasks[0].Digests[sample.Worker] == digest
			})
			return all
		}, pushWorker(a))
	})
}

func TestApprovalAndTheWebhook(t *testing.T) {
	withWorker(t, func(s shell, a *sample.Account, serves func(string) bool, next string) {
		got := s.listen()
		s.expect(exitNo, deployWorker+"--approve --bake 1m", "baking: 1m0s left", "approve it with")
		ids, _ := s.listed("")
		s.expect(exitDone, "rollouts abort "+ids[0])
		if serves(next) {
			s.Error("the aborted release serves")
		}
		s.expect(exitNo, deployWorker+"--approve")
		ids, _ = s.listed("")
		s.expect(exitDone, "rollouts resume "+ids[0])

		var events []string
		for _, m := range *got {
			events = append(events, m.Event)
			if !strings.Contains(m.Text, m.ID) || !strings.Contains(m.Text, "prod/worker") {
				s.Errorf("the text is %q", m.Text)
			}
		}
		want := strings.Fields("started awaiting_approval resumed aborted started awaiting_approval resumed succeeded")
		if !slices.Equal(events, want) || !serves(next) {
			s.Errorf("the events are %q, and the release serves: %t", events, serves(next))
		}
		for _, call := range a.Calls() {
			if strings.Contains(string(call.Body), "s3cr3t") {
				s.Fatalf("%s has the URL", call.Action())
			}
		}
	})
}

func TestAWebhookNeverHoldsUpOrFailsARollout(t *testing.T) {
	var prompt time.Duration
	for _, c := range []struct {
		says string
		web  receiver
	}{
		{"HTTP 500", func(*http.Request) (int, error) { return http.StatusInternalServerError, nil }},
		{"HTTP 302, a redirect", func(r *http.Request) (int, error) {
			if r.URL.String() == helpURL {
				t.Errorf("a redirect was followed, with the Referer %q", r.Referer())
			}
			return http.StatusFound, nil
		}},
		{"could not be reached", func(r *http.Request) (int, error) { return 0, errors.New("no route to " + r.URL.String()) }},
		{"did not answer", func(r *http.Request) (int, error) { <-r.Context().Done(); return 0, r.Context().Err() }},
	} {
		withWorker(t, func(s shell, _ *sample.Account, serves func(string) bool, next string) {
			s.web = c.web
			out := s.expect(exitDone, deployWorker+"--notify "+secretURL, c.says)
			if prompt == 0 {
				prompt = out.took
			}
			if strings.Contains(out.both, "s3cr3t") || !serves(next) || out.took > prompt+2*time.Second {
				s.Errorf("it took %s, against %s:\n%s", out.took, prompt, out.both)
			}
		})
	}
}

func TestNamesStayText(t *testing.T) {
	withWorker(t, func(s shell, a *sample.Account, _ func(string) bool, _ string) {
		s.Chdir(s.TempDir())
		s.Setenv("ROLLCALL_NOTIFY", secretURL)
		const alarm = `<!channel> "5xx" $(touch pwned) & more`
		a.Do(func() { a.CloudWatch.SetState(alarm, cloudwatch.OK) })
		got := s.listen()
		time.AfterFunc(5*time.Minute, func() { a.Do(func() { a.CloudWatch.SetState(alarm, cloudwatch.Alarm) }) })
		s.exec(append(strings.Fields(deployWorker+"--bake 1h --alarm"), alarm))
		if last := (*got)[len(*got)-1]; last.Event != "failed" || !strings.Contains(last.Reason, alarm) || strings.Contains(last.Text, "<") {
			s.Errorf("the last message is %+v", last)
		}

		must(s, os.Mkdir("build", 0o700))
		must(s, os.WriteFile("build/main.py", nil, 0o600))
		out, status := s.exec(append(strings.Fields(releaseFlags+"--source build --alias live --check"), "env"))
		if files, _ := filepath.Glob("*"); status != exitDone || len(files) != 1 || strings.Contains(out.both, "s3cr3t") {
			s.Errorf("status %d, files %q:\n%s", status, files, out.both)
		}
	})
}

func TestBadSafeguardsAreRefusedAtOnce(t *testing.T) {
	s := shell{T: t}
	s.expect(exitUsage, deployWorker+"--bake -1s", "--bake must be from 0 to 24h")
	s.expect(exitUsage, deployWorker+"--alarm=", "--alarm must be")
	s.expect(exitUsage, deployWorker+"--check=", "would always pass")
	s.expect(exitUsage, "batch replace --environment crunch --ami ami-0fedcba9876543210 --canary=", "--canary is empty")
	s.expect(exitUsage, releaseFlags+"--source build --alias=", "--alias is empty")
	s.expect(exitUsage, releaseFlags+"--source build --alias live --smoke-payload=", "--smoke-payload")
	s.expect(exitUsage, releaseFlags+"--source build --alias live --shift=", "--shift")
	s.expect(exitUsage, "ecs rollback --cluster prod --service worker --before=", "--before is empty")
	s.expect(exitUsage, "lambda rollback --function thumbs --to=", "--to is empty")
	s.expect(exitUsage, "iam-policy ecs-deploy --cluster=", "--cluster is empty")
	s.expect(exitUsage, "ecs rollback --cluster prod --service worker --bake 1m", "unknown flag")
	s.expect(exitUsage, "ecs replace --cluster prod --service api --batch-size -1", "1 or more")
	s.expect(exitUsage, "lambda publish --function thumbs --alias live --shift 50,10", "rising")
	if out := s.expect(exitUsage, deployWorker+"--notify hooks.example.com/s3cr3t", "https://"); strings.Contains(out.both, "s3cr3t") {
		t.Error("the URL is printed")
	}
}

func TestWatchShowsTheBakesTimeLeft(t *testing.T) {
	withWorker(t, func(s shell, _ *sample.Account, _ func(string) bool, _ string) {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			s.exec(strings.Fields(deployWorker + "--bake 10m"))
		}()
		time.Sleep(time.Minute)
		s.expect(exitDone, "rollouts watch last", "baking: 5m0s left")
		<-ended
	})
}

func TestARollbackJustAfterAnUndoMustBeConfirmed(t *testing.T) {
	inSample(t, func(s shell, a *sample.Account) {
		const rollBack = "codedeploy rollback --application shop --group web"
		s.expect(exitDone, releaseShop+"good.zip")
		s.expect(exitFailed, releaseShop+"bad.zip")
		s.expect(exitNo, rollBack, "was undone", "add --yes", "Nothing was changed")
		s.wantInstalled(a.Sandbox, "good.zip")
		s.expect(exitDone, rollBack+" --yes")
		s.wantInstalled(a.Sandbox, sample.Revision)
	})
}
