package systemd

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestWatchdogStarvesWhileStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		start, pings := time.Now(), 0
		feed(ctx, time.Minute, func() error {
			if time.Since(start) > time.Minute {
				return errors.New("stuck")
			}
			return nil
		}, func() { pings++ }, hclog.NewNullLogger())
		if pings != 4 {
			t.Errorf("got %d pings, want the 4 of the healthy minute", pings)
		}
	})
}

func TestUnitKeepsThePathAsText(t *testing.T) {
	got, err := Unit("/opt/a b/%h/$x/rollcalld")
	if want := "\nExecStart=\"/opt/a b/%%h/$x/rollcalld\"\n"; err != nil || !strings.Contains(got, want) {
		t.Errorf("got %v and\n%s\nwant %s", err, got, want)
	}
	for _, path := range []string{"/a\nUser=root", `/a"b`, "/tmp/rollcalld", "/{{Name}}"} {
		if _, err := Unit(path); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}
