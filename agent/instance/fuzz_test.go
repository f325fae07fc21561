package instance

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

// believed parses a reply as the watcher does, over an earlier notice, and
// requires a refused one to leave nothing behind.
func believed[T any](t *testing.T, body string, earlier T, parse func(string) (T, error)) T {
	t.Helper()
	r := Reading[T]{earlier, true}
	err := into(&r, parse)(body, nil)
	if r.Known != (err == nil) || err != nil && (!errors.Is(err, errMalformed) || !reflect.ValueOf(r).IsZero()) {
		t.Fatalf("got %+v with error %v", r, err)
	}
	if err != nil && (len(err.Error()) > 400 || strings.ContainsAny(err.Error(), "\n\x1b")) {
		t.Fatalf("the error is unfit for a log: %q", err)
	}
	return r.Value
}

func FuzzReplies(f *testing.F) {
	for _, body := range []string{
		"", "Terminated", "Warmed:Stopped", "<html>Terminated</html>", "null", "{}", "[]", "[null]",
		`{"action":"stop","time":"2030-01-02T03:04:05Z"}`,
		`{"action":"terminate","time":"0001-01-01T00:00:00Z"}`,
		`{"action":"stop","time":"2030-01-02T03:04:05+24:00","noticeTime":"2030-01-02T03:04:05+24:00"}`,
		`{"noticeTime":"2030-01-02T03:04:05+01:00"}`,
		`[{"EventId":"e-1","Code":"system-reboot","State":"active","NotBefore":"7 Mar 2030 09:00:00 GMT","NotAfter":"7 Mar 2030 11:00:00 GMT"}]`,
		`[{"Code":"instance-stop","NotBefore":"7 Mar 2030 09:00:00 GMT"},{"NotBefore":"soon"}]`,
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		then := time.Unix(2e9, 0)
		target := believed(t, body, Terminated, parseTargetState)
		spot := believed(t, body, Spot{"stop", then}, parseSpot)
		rebalance := believed(t, body, then, parseRebalance)
		events := believed(t, body, []Maintenance{{NotBefore: then}}, parseMaintenance)

		if target != "" && (string(target) != body || strings.ContainsAny(body, " \n\"<{[")) {
			t.Errorf("took target %q", target)
		}
		if !json.Valid([]byte(body)) && (spot != Spot{} || !rebalance.IsZero() || len(events) > 0) {
			t.Errorf("a notice came from what is not JSON: %v, %v, %v", spot, rebalance, events)
		}
		if spot != (Spot{}) {
			again, err := parseSpot(`{"action":"` + spot.Action + `","time":"` + spot.Time.Format(time.RFC3339Nano) + `"}`)
			if err != nil || again.Action != spot.Action || !again.Time.Equal(spot.Time) {
				t.Errorf("%v came back as %v, %v", spot, again, err)
			}
		}
		times := []time.Time{spot.Time, rebalance}
		for _, e := range events {
			times = append(times, e.NotBefore, e.NotAfter)
			if e.NotBefore.IsZero() || len(e.ID) > 64 || len(e.Code) > 64 {
				t.Errorf("took event %+v", e)
			}
		}
		// A drain saves its notice, so a time that cannot be encoded would cost it its state.
		if _, err := json.Marshal(times); err != nil {
			t.Errorf("took a time that cannot be saved: %v", err)
		}
	})
}
