package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
	"rollcall/internal/sandbox/lambda"
	"rollcall/internal/sandbox/world"
)

// cli returns a command line that has yet to start, and that can reach only the sandbox.
func (a *account) cli(program, line string) *exec.Cmd {
	server := httptest.NewServer(a.API())
	a.t.Cleanup(server.Close)
	cmd := exec.CommandContext(a.t.Context(), program, strings.Fields(line+" --poll 100ms")...)
	cmd.Env = []string{
		"HOME=" + a.t.TempDir(), "AWS_ENDPOINT_URL=" + server.URL, "AWS_REGION=" + world.Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=operator", "AWS_SECRET_ACCESS_KEY=sandbox", fmt.Sprint("ROLLCALL_SETTLE_SCALE=", sample.SettleScale/2),
	}
	return cmd
}

// stopAt runs a command, signals it just after the first call of an operation has had its effect, and returns its output.
func (a *account) stopAt(cmd *exec.Cmd, operation string, signal os.Signal) string {
	a.t.Helper()
	return a.stopAtCall(cmd, operation, 1, signal)
}

// stopAtCall is stopAt for the nth call.
func (a *account) stopAtCall(cmd *exec.Cmd, operation string, n int, signal os.Signal) string {
	a.t.Helper()
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	reached := make(chan struct{})
	isNth := func(gateway.Call) bool {
		n--
		return n == 0
	}
	a.Inject(gateway.Fault{Operation: operation, When: isNth, Times: 1, After: func(gateway.Call) {
		close(reached)
		<-a.t.Context().Done()
	}})
	a.must(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-reached:
		a.must(cmd.Process.Signal(signal))
		<-ended
	case err := <-ended:
		a.t.Fatalf("it ended before any %s: %v\n%s", operation, err, &out)
	}
	return out.String()
}

// addThumbs adds the sample's function, and returns the command line that releases new code to it.
func (a *account) addThumbs() (f *lambda.Function, release string) {
	a.Do(func() { f = sample.AddThumbs(a.Sandbox) })
	source := a.t.TempDir()
	a.must(os.WriteFile(filepath.Join(source, "main.py"), []byte("next"), 0o600))
	return f, "lambda release --function thumbs --bucket artifacts --parameter /thumbs --alias live --source " + source
}

func (a *account) wantAlias(f *lambda.Function, version string) {
	a.t.Helper()
	a.Do(func() {
		if got := f.Aliases[sample.Alias].Version; got != version || f.Resolve(version).SHA256 != f.Latest.SHA256 {
			a.t.Errorf("the alias is at version %s, want %s with the code of $LATEST", got, version)
		}
	})
}

func TestAClosedPipeDoesNotStopARollout(t *testing.T) {
	t.Parallel()
	a := openAccount(t, sandbox.Options{Speed: 120})
	a.createTable()
	thumbs, release := a.addThumbs()
	reader, writer, err := os.Pipe()
	a.must(err)
	a.must(reader.Close())
	cmd := a.cli(rollcall, release)
	cmd.Stdout, cmd.Stderr = writer, writer
	a.must(errors.Join(cmd.Run(), writer.Close()))
	a.wantAlias(thumbs, "2")
}

func TestAHangUpStopsARolloutCleanly(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) { // as under nohup; a child would inherit that, but not a handler
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	a := openAccount(t, sandbox.Options{Speed: 120})
	a.createTable()
	thumbs, release := a.addThumbs()
	a.wantWords("the output", a.stopAt(a.cli(rollcall, release), "UpdateFunctionCode", syscall.SIGHUP), "is interrupted", "rollouts resume")
	out, err := a.cli(rollcall, release).CombinedOutput()
	if err != nil || strings.Contains(string(out), "has a lease") {
		t.Fatalf("the leases were not freed, or the rerun failed: %v\n%s", err, out)
	}
	a.wantAlias(thumbs, "2")
}

func TestAProfileWithAnMFADeviceAsksForItsCode(t *testing.T) {
	t.Parallel()
	a := openAccount(t, sandbox.Options{})
	a.createTable()
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("TokenCode") != "123456" || r.FormValue("SerialNumber") != "device" || r.FormValue("DurationSeconds") != "3600" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	defer sts.Close()
	file := filepath.Join(t.TempDir(), "config")
	a.must(os.WriteFile(file, []byte("[profile me]\naws_access_key_id = me\naws_secret_access_key = sandbox\n"+
		"[profile prod]\nsource_profile = me\nrole_arn = arn:aws:iam::123456789012:role/prod\nmfa_serial = device\n"), 0o600))
	for typed, want := range map[string]string{"123456\r\n": `{"rollouts":[]}` + "\n", "": ""} {
		var asked strings.Builder
		cmd := a.cli(rollcall, "rollouts list --json --profile prod")
		cmd.Env = append(cmd.Env, "AWS_CONFIG_FILE="+file, "AWS_ENDPOINT_URL_STS="+sts.URL)
		cmd.Stdin, cmd.Stderr = strings.NewReader(typed), &asked
		if out, err := cmd.Output(); string(out) != want || !strings.Contains(asked.String(), "Enter the MFA code for device") {
			t.Errorf("with %q: %v\n%s%s", typed, err, out, &asked)
		}
	}
	if calls := a.Calls("dynamodb:Query"); len(calls) == 0 || calls[0].Caller != "assumed" {
		t.Errorf("the role was not used: %+v", calls)
	}
}
