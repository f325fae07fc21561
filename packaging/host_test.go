//go:build interop

package packaging

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const hostUnit = `[Unit]
Wants=dbus.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
TimeoutStartSec=12min
ExecStart=/bin/bash /srv/host.sh
StandardOutput=append:/srv/log
`

func TestInteropPackagesUnderSystemd(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "root")
	run(t, "cp", "-a", filepath.Join(os.Getenv("TOOLS"), "systemd-root"), root)
	srv := filepath.Join(root, "srv")
	for _, version := range []string{"1.0.0", "1.0.1"} {
		run(t, "make", "-C", "..", "dist", "TARGETS=linux/"+runtime.GOARCH, "VERSION="+version, "DIST="+srv)
	}
	run(t, "sh", "-c", `cd "$0" && sha256sum --check SHA256SUMS`, srv)

	rpm := filepath.Join(srv, "rollcall_1.0.0_linux_"+runtime.GOARCH+".rpm")
	contents := run(t, "rpm", "-qp", "--scripts", "--qf", "[%{FILENAMES} %{FILEMODES:perms} %{FILEFLAGS:fflags}\n]", rpm)
	for _, want := range []string{
		"/usr/bin/rollcall -rwxr-xr-x", "/usr/bin/rollcalld -rwxr-xr-x", "/usr/lib/systemd/system/rollcalld.service",
		"/etc/rollcall/rollcalld.hcl -rw-r--r-- cn", "useradd", "try-restart",
	} {
		if !strings.Contains(contents, want) {
			t.Errorf("the rpm lacks %q:\n%s", want, contents)
		}
	}

	run(t, "env", "CGO_ENABLED=0", "go", "build", "-o", srv, "./testdata/serve")
	run(t, "cp", "-r", "testdata/host.sh", "handler", srv)
	run(t, "cp", save(t, hostUnit), filepath.Join(root, "etc/systemd/system/life.service"))
	// The verdict is the file that the script leaves, not how the container ended.
	// Nobody reads the console, so systemd would block on it once its progress lines had filled it.
	console := run(t, "sh", "-c",
		`timeout 800 systemd-nspawn -D "$0" --boot --register=no --keep-unit --private-network --console=passive systemd.show_status=false systemd.unit=life.service || echo "status $?"`, root)
	if _, err := os.Stat(filepath.Join(srv, "passed")); err != nil {
		log, _ := os.ReadFile(filepath.Join(srv, "log"))
		t.Fatalf("the host's script did not finish:\n%s\n%s", console, log)
	}
}
