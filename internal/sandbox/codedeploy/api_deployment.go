package codedeploy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
)

const (
	maxBatch  = 25
	fullPage  = 100
	shortPage = 3
)

var errorMessages = map[string]string{
	"REVISION_MISSING":           "The deployment group has no revision to deploy.",
	"NO_INSTANCES":               "The deployment failed because no instances were found for your deployment group.",
	"OVER_MAX_INSTANCES":         "The deployment has more instances than are allowed.",
	"HEALTH_CONSTRAINTS_INVALID": "The minimum of healthy hosts leaves no instance to deploy to.",
	"HEALTH_CONSTRAINTS":         "The overall deployment failed because too many individual instances failed deployment.",
	"TIMEOUT":                    "The deployment timed out.",
}

func (d *Deployment) visible() bool {
	s := d.Group.s
	return s.w.Now().Sub(d.CreateTime) >= s.Switches.ReadLag
}

func (s *Service) deployment(id string) (*Deployment, error) {
	if id == "" {
		return nil, wire.Errorf("DeploymentIdRequiredException", "Deployment ID is missing")
	}
	if d := s.byID[id]; d != nil && d.visible() {
		return d, nil
	}
	return nil, wire.Errorf("DeploymentDoesNotExistException", "The deployment %s could not be found", id)
}

func (d *Deployment) describe() object {
	info := d.Group.describe(d.Config, d.Revision, "revision", d.AutoRollback)
	info["deploymentId"], info["status"], info["creator"] = d.ID, d.Status, d.Creator
	if d.Creator == ByLaunch && d.Group.s.Switches.CreatorInCamelCase {
		info["creator"] = "autoScaling"
	}
	info["updateOutdatedInstancesOnly"], info["fileExistsBehavior"] = d.OutdatedOnly, d.FileExists
	info["ignoreApplicationStopFailures"] = d.IgnoreStopFailures
	for member, t := range map[string]time.Time{"createTime": d.CreateTime, "startTime": d.StartTime, "completeTime": d.EndTime} {
		if !t.IsZero() {
			info[member] = wire.Epoch{Time: t}
		}
	}
	if d.Description != "" {
		info["description"] = d.Description
	}
	if d.Status != Created {
		overview := map[Status]int{Pending: 0, InProgress: 0, Succeeded: 0, Failed: 0, Skipped: 0, Ready: 0}
		if d.swap != nil {
			overview[d.swapStatus()]++
			info["instanceTerminationWaitTimeStarted"] = d.swap.shifted() && d.Group.s.Switches.WaitFlagTurnsTrue
		}
		for _, t := range d.Targets {
			overview[t.Status]++
		}
		info["deploymentOverview"] = overview
	}
	if d.ErrorCode != "" {
		info["errorInformation"] = object{"code": d.ErrorCode, "message": cmp.Or(d.errorMessage, errorMessages[d.ErrorCode])}
	}
	if d.rollbackOf != "" {
		info["rollbackInfo"] = object{"rollbackTriggeringDeploymentId": d.rollbackOf}
	} else if d.rolledBackBy != "" {
		info["rollbackInfo"] = object{"rollbackDeploymentId": d.rolledBackBy}
	}
	related := object{"autoUpdateOutdatedInstancesDeploymentIds": d.followOns}
	if d.root != "" {
		related["autoUpdateOutdatedInstancesRootDeploymentId"] = d.root
	}
	if d.root != "" || len(d.followOns) > 0 {
		info["relatedDeployments"] = related
	}
	return info
}

func (s *Service) getDeployment(in struct{ DeploymentID string }) (object, error) {
	d, err := s.deployment(in.DeploymentID)
	if err != nil {
		return nil, err
	}
	return object{"deploymentInfo": d.describe()}, nil
}

func (s *Service) batchGetDeployments(in struct{ DeploymentIDs []string }) (object, error) {
	if len(in.DeploymentIDs) == 0 {
		return nil, wire.Errorf("DeploymentIdRequiredException", "At least one deployment ID is required")
	}
	return s.batch("deploymentsInfo", in.DeploymentIDs, func(id string) (object, error) {
		d, err := s.deployment(id)
		if err != nil {
			return nil, err
		}
		return d.describe(), nil
	})
}

// batch answers a batch read, not in the order asked.
func (s *Service) batch(member string, ids []string, get func(string) (object, error)) (object, error) {
	if len(ids) > maxBatch {
		return nil, wire.Errorf("BatchLimitExceededException", "At most %d IDs may be given", maxBatch)
	}
	found := []object{}
	for _, id := range slices.Backward(ids) {
		info, err := get(id)
		if err == nil {
			found = append(found, info)
		} else if s.Switches.BatchMissingFails {
			return nil, err
		}
	}
	return object{member: found}, nil
}

type listInput struct {
	ApplicationName, DeploymentGroupName, NextToken string
	IncludeOnlyStatuses                             []Status
	CreateTimeRange                                 struct{ Start, End wire.Epoch }
}

func (s *Service) listDeployments(in listInput) (object, error) {
	all := s.deployments
	if in.ApplicationName != "" || in.DeploymentGroupName != "" {
		g, err := s.group(in.ApplicationName, in.DeploymentGroupName)
		if err != nil {
			return nil, err
		}
		all = g.deployments
	}
	from, to := in.CreateTimeRange.Start.Time, in.CreateTimeRange.End.Time
	if !to.IsZero() && to.Before(from) {
		return nil, wire.Errorf("InvalidTimeRangeException", "The time range ends before it starts")
	}
	for _, status := range in.IncludeOnlyStatuses {
		if !slices.Contains([]Status{Created, "Queued", InProgress, "Baking", Ready, Succeeded, Failed, Stopped}, status) {
			return nil, wire.Errorf("InvalidDeploymentStatusException", "Invalid deployment status: %s", status)
		}
	}
	var ids []string
	for _, d := range slices.Backward(all) {
		created := d.CreateTime.Truncate(time.Millisecond)
		if d.visible() && allows(in.IncludeOnlyStatuses, d.Status) && !created.Before(from) && (to.IsZero() || !created.After(to)) {
			ids = append(ids, d.ID)
		}
	}
	if s.Switches.ListUnordered {
		slices.SortFunc(ids, strings.Compare)
	}
	return s.page("deployments", ids, in.NextToken)
}

func allows(filter []Status, status Status) bool {
	return len(filter) == 0 || slices.Contains(filter, status)
}

func (s *Service) page(member string, ids []string, token string) (object, error) {
	size := fullPage
	if s.Switches.ShortPages {
		size = max(shortPage, min(len(ids)/shortPage, fullPage/2))
		if token == "" {
			size = 0
		}
	}
	page, next, ok := wire.Page(ids, token, size)
	if !ok {
		return nil, wire.Errorf("InvalidNextTokenException", "The next token is not valid")
	}
	out := object{member: append([]string{}, page...)}
	if next != "" {
		out["nextToken"] = next
	}
	return out, nil
}
