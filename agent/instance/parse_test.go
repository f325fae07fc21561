package instance

import (
	"errors"
	"testing"
	"time"
)

func TestAnnouncements(t *testing.T) {
	spot, err := parseSpot(`{"action":"stop","time":"2030-01-02T03:04:05Z"}`)
	if err != nil || spot.Action != "stop" || spot.Time.Minute() != 4 {
		t.Errorf("spot: %+v, %v", spot, err)
	}
	events, err := parseMaintenance(`[
		{"EventId":"e-1","Code":"system-reboot","State":"active","NotBefore":"7 Mar 2030 09:00:00 GMT"},
		{"EventId":"e-2","Code":"instance-stop","State":"canceled","NotBefore":"17 Mar 2030 09:00:00 GMT"}]`)
	if want := time.Date(2030, 3, 7, 9, 0, 0, 0, time.UTC); err != nil || len(events) != 1 || !events[0].NotBefore.Equal(want) || !events[0].NotAfter.IsZero() {
		t.Errorf("maintenance: %+v, %v", events, err)
	}
	if target, err := parseTargetState("Future:State"); err != nil || target.Away() {
		t.Errorf("an unknown target: %q, %v", target, err)
	}
}

func TestMalformedReplies(t *testing.T) {
	for _, body := range []string{
		"<html>Terminated</html>", "{}", "null!", `{"action":"terminate"}`,
		`{"action":"x","time":"2030-01-02T03:04:05Z"}`, `[{"NotBefore":"soon"}]`,
	} {
		_, target := parseTargetState(body)
		_, spot := parseSpot(body)
		_, rebalance := parseRebalance(body)
		_, maintenance := parseMaintenance(body)
		for i, err := range []error{target, spot, rebalance, maintenance} {
			if !errors.Is(err, errMalformed) {
				t.Errorf("parser %d took %q", i, body)
			}
		}
	}
}
