package instance

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"rollcall/internal/text"
)

// Spot is an interruption notice. It is zero if there is none.
type Spot struct {
	Action string    `json:"action"`
	Time   time.Time `json:"time"`
}

func parseSpot(body string) (Spot, error) {
	var s Spot
	if body == "" {
		return s, nil
	}
	if json.Unmarshal([]byte(body), &s) != nil || !plausible(s.Time) ||
		!slices.Contains([]string{"terminate", "stop", "hibernate"}, s.Action) {
		return Spot{}, malformed(body)
	}
	return s, nil
}

// parseRebalance returns when the recommendation was issued, or zero.
func parseRebalance(body string) (time.Time, error) {
	var r struct{ NoticeTime time.Time }
	if body != "" && (json.Unmarshal([]byte(body), &r) != nil || !plausible(r.NoticeTime)) {
		return time.Time{}, malformed(body)
	}
	return r.NoticeTime, nil
}

// Maintenance is a scheduled event that is neither completed nor cancelled.
type Maintenance struct {
	ID        string
	Code      EventCode
	NotBefore time.Time
	// NotAfter is zero if AWS gives none.
	NotAfter time.Time
}

// EventCode says what a scheduled event does to the instance. One that this build does not know is taken for a reboot.
type EventCode string

// Stops reports whether the instance is stopped or terminated, which no reboot settles.
func (c EventCode) Stops() bool { return c == "instance-stop" || c == "instance-retirement" }

// Brief reports whether the instance only loses its network or its power, for a moment somewhere in the window.
func (c EventCode) Brief() bool { return c == "system-maintenance" }

// maxEvents is how many scheduled events are kept, the soonest first.
const maxEvents = 8

// maintenanceLayout is unlike every other time in metadata.
const maintenanceLayout = "2 Jan 2006 15:04:05 GMT"

func parseMaintenance(body string) ([]Maintenance, error) {
	var listed []struct{ EventID, Code, State, NotBefore, NotAfter string }
	if body != "" && (body[0] != '[' || json.Unmarshal([]byte(body), &listed) != nil) {
		return nil, malformed(body)
	}
	var events []Maintenance
	for _, e := range listed {
		if e.State == "completed" || e.State == "canceled" || e.State == "cancelled" {
			continue
		}
		start, err := time.Parse(maintenanceLayout, e.NotBefore)
		if err != nil || !plausible(start) {
			return nil, malformed(body)
		}
		end, _ := time.Parse(maintenanceLayout, e.NotAfter) // it is optional
		events = append(events, Maintenance{
			ID: text.Head(cmp.Or(e.EventID, e.Code), 64), Code: EventCode(text.Head(e.Code, 64)), NotBefore: start, NotAfter: end,
		})
	}
	slices.SortStableFunc(events, func(a, b Maintenance) int { return a.NotBefore.Compare(b.NotBefore) })
	return events[:min(len(events), maxEvents)], nil
}

// plausible also refuses an offset of a whole day, which Go reads but cannot write.
func plausible(t time.Time) bool {
	_, err := t.MarshalText()
	return err == nil && t.Year() >= 2000 && t.Year() < 3000
}
