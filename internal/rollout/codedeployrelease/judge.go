package codedeployrelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rollcall/internal/cloud/awscodedeploy"
	"rollcall/internal/cloud/ec2instance"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
)

// earlyEvents run before any file of the revision does, so their failure says nothing against it. So does a silent agent's.
var earlyEvents = []string{"", "BeforeBlockTraffic", "BlockTraffic", "AfterBlockTraffic", "ApplicationStop", "DownloadBundle"}

// logLines is how much of a failed script's log is kept.
const logLines = 10

// judge acts on a deployment that has ended. It returns nil if the leg may go on, to its end or to another deployment.
func (w *work) judge(ctx context.Context, l *leg, s *sent) error {
	results, err := w.history.Results(ctx, s.ID)
	if err != nil {
		return err
	}
	failed, err := w.failuresThatCount(ctx, l, results)
	if err != nil {
		return err
	}
	var why awscodedeploy.Failure
	if len(failed) > 0 {
		if why, err = w.history.FailureOn(ctx, s.ID, failed[0]); err != nil {
			return err
		}
	}
	s.Judged, s.Empty = true, results.Empty()
	switch {
	case results.StoppedOnRequest() && s.Stalled:
	case results.StoppedOnRequest():
		return rollout.WithTrouble(journal.Meddled, fmt.Errorf("someone has stopped deployment %s", s.ID))
	case results.Stopped():
		err = rollout.WithTrouble(journal.Alarmed, fmt.Errorf("the group's alarm %s has stopped deployment %s", results.Alarms(), s.ID))
		return blameIf(results.InstalledAnywhere() && !s.CatchUp, err)
	case len(failed) > 0:
		// A new instance, or one that was broken already, may have failed by a fault of its own.
		wasWell := !s.CatchUp && !slices.Contains(w.Lacked, failed[0])
		return blameIf(wasWell && !slices.Contains(earlyEvents, why.Event), installFailed(s.ID, failed, why))
	case results.Interrupted(), results.Empty() && !s.CatchUp:
		return fmt.Errorf("deployment %s ended as %s, with %s: %s", s.ID, results.Status, results.ErrorCode, text.Head(results.Error, 300))
	}
	return nil
}

// failuresThatCount leaves out the instances that have left.
// Unless a release has failed, it also leaves out those that the leg can do without.
func (w *work) failuresThatCount(ctx context.Context, l *leg, results *awscodedeploy.Results) ([]string, error) {
	if len(results.Failed) == 0 {
		return nil, nil
	}
	group, err := w.codeDeploy.Group(ctx)
	if err != nil {
		return nil, err
	}
	reach, err := w.codeDeploy.Reach(ctx, group)
	return slices.DeleteFunc(slices.Clone(results.Failed), func(id string) bool {
		stopped := slices.ContainsFunc(reach.Stopped, func(m ec2instance.Machine) bool { return m.ID == id })
		return !reach.Has(id) || ((results.Succeeded() || !l.Whole) && (w.excuses(l, id) || (stopped && l.Back)))
	}), err
}

func blameIf(evidence bool, err error) error {
	if evidence {
		return rollout.Blame(err)
	}
	return err
}

func installFailed(deployment string, instances []string, why awscodedeploy.Failure) error {
	words := slices.DeleteFunc([]string{why.Event, why.Script, text.Head(cmp.Or(why.Message, "no message"), 300)},
		func(word string) bool { return word == "" })
	err := errors.New("deployment " + deployment + " failed on " + text.Some(instances, 3) + ": " + strings.Join(words, ": "))
	log := strings.FieldsFunc(why.LogTail, func(r rune) bool { return r == '\n' || r == '\r' })
	return rollout.WithDetails(err, log[max(len(log)-logLines, 0):])
}
