package autoscaling

import (
	"slices"
	"time"
)

const noCapacity = "We currently do not have sufficient capacity in the Availability Zone you requested. Launching EC2 instance failed."

type activity struct {
	ID                   string `xml:"ActivityId"`
	AutoScalingGroupName string
	Description, Cause   string
	StatusCode           string
	StatusMessage        string `xml:",omitempty"`
	Progress             int
	StartTime            time.Time
	EndTime              *time.Time
}

func (g *Group) begin(description string) *activity {
	w := g.s.w
	a := &activity{
		ID: w.UUID(), AutoScalingGroupName: g.Name, Description: description, StatusCode: "InProgress", StartTime: w.Now().UTC(),
		Cause: "a difference between desired and actual capacity, or a user's request",
	}
	g.activities = append(g.activities, a)
	return a
}

func (a *activity) end(at time.Time, status, message string) {
	if a != nil && a.EndTime == nil {
		a.StatusCode, a.StatusMessage, a.Progress, a.EndTime = status, message, 100, new(at.UTC())
	}
}

// logActivity keeps the member's activity in step with its state.
func (m *Member) logActivity() {
	now := m.Group.s.w.Now()
	switch m.State {
	case Pending:
		m.activity = m.Group.begin("Launching a new EC2 instance: " + m.Instance.ID)
	case Terminating:
		m.activity.end(now, "Cancelled", "The instance was terminated before it entered service.")
		m.activity = m.Group.begin("Terminating EC2 instance: " + m.Instance.ID)
	case InService, Terminated, WarmedPending:
		m.activity.end(now, "Successful", "")
	case PendingWait:
		m.activity.StatusCode = "MidLifecycleAction"
	case TerminatingWait:
		m.activity.StatusCode = "MidTerminatingLifecycleAction"
	default:
	}
}

type historyInput struct {
	AutoScalingGroupName, NextToken string
	MaxRecords                      int
}

func newestFirst[T any](s *Service, in historyInput, of func(*Group) []T) ([]T, string, error) {
	g, err := s.named(in.AutoScalingGroupName)
	if err != nil {
		return nil, "", err
	}
	items := slices.Clone(of(g))
	slices.Reverse(items)
	return paginate(items, in.NextToken, in.MaxRecords, 100)
}

type activitiesOutput struct {
	Activities []*activity `xml:"Activities>member"`
	NextToken  string      `xml:",omitempty"`
}

func (s *Service) describeActivities(in historyInput) (out activitiesOutput, err error) {
	out.Activities, out.NextToken, err = newestFirst(s, in, func(g *Group) []*activity { return g.activities })
	return out, err
}

// Refresh is the record of an instance refresh. It replaces no instance.
type Refresh struct {
	ID     string `xml:"InstanceRefreshId"`
	Status string
}

type refreshesOutput struct {
	Refreshes []Refresh `xml:"InstanceRefreshes>member"`
	NextToken string    `xml:",omitempty"`
}

func (s *Service) describeRefreshes(in historyInput) (out refreshesOutput, err error) {
	out.Refreshes, out.NextToken, err = newestFirst(s, in, func(g *Group) []Refresh { return g.Refreshes })
	return out, err
}
