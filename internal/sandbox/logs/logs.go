// Package logs is the sandbox's CloudWatch Logs. Methods assume that the world is held.
package logs

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

// Switches choose between behaviours that AWS does not document.
type Switches struct {
	// Lag is how long after it was written a line can be read.
	Lag time.Duration
	// PageSize, unless it is 0, cuts every page short at so many events.
	PageSize int
}

// Stream names a log stream.
type Stream struct{ Region, Group, Name string }

// Service is CloudWatch Logs, in every region.
type Service struct {
	wire.JSON
	Switches Switches
	w        *world.World
	streams  map[Stream][]event
}

type event struct {
	Message string `json:"message"`
	At      int64  `json:"timestamp"`
}

// New returns a service with no streams.
func New(w *world.World) *Service {
	s := &Service{w: w, streams: map[Stream][]event{}}
	s.JSON = wire.JSON{Version: "1.1", Operations: map[string]wire.JSONOperation{"GetLogEvents": wire.OpWithRequest(s.getEvents)}}
	return s
}

// Write adds an event for each line, and makes the stream if need be.
func (s *Service) Write(to Stream, lines ...string) {
	for _, line := range lines {
		s.streams[to] = append(s.streams[to], event{line, s.w.Now().UnixMilli()})
	}
}

type getInput struct {
	LogGroupName, LogStreamName, NextToken string
	StartFromHead                          bool
	Limit                                  int
}

type getOutput struct {
	Events   []event `json:"events"`
	Forward  string  `json:"nextForwardToken"`
	Backward string  `json:"nextBackwardToken"`
}

const maxPage = 10000

func (s *Service) getEvents(r *wire.Request, in getInput) (getOutput, error) {
	all := s.streams[Stream{r.Region, in.LogGroupName, in.LogStreamName}]
	for arrived := s.w.Now().Add(-s.Switches.Lag).UnixMilli(); len(all) > 0 && all[len(all)-1].At > arrived; {
		all = all[:len(all)-1]
	}
	if len(all) == 0 {
		return getOutput{}, wire.Errorf("ResourceNotFoundException", "The specified log stream does not exist.")
	}
	token := "b/" + strconv.Itoa(len(all))
	if in.StartFromHead {
		token = "f/0"
	}
	direction, number, _ := strings.Cut(cmp.Or(in.NextToken, token), "/")
	at, err := strconv.Atoi(number)
	if err != nil || at < 0 || at > len(all) || (direction == "f") != in.StartFromHead {
		return getOutput{}, wire.Errorf("InvalidParameterException", "The specified nextToken is invalid.")
	}
	size := min(cmp.Or(in.Limit, maxPage), cmp.Or(s.Switches.PageSize, maxPage))
	from, to := max(at-size, 0), at
	if in.StartFromHead {
		from, to = at, min(at+size, len(all))
	}
	return getOutput{all[from:to], "f/" + strconv.Itoa(to), "b/" + strconv.Itoa(from)}, nil
}
