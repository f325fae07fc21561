package codedeploy

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"rollcall/internal/sandbox/wire"
)

// object is a reply, or part of one.
type object map[string]any

func (s *Service) group(application, name string) (*Group, error) {
	switch {
	case application == "":
		return nil, wire.Errorf("ApplicationNameRequiredException", "Application name is missing")
	case name == "":
		return nil, wire.Errorf("DeploymentGroupNameRequiredException", "Deployment group name is missing")
	}
	err := wire.Errorf("ApplicationDoesNotExistException", "No application found for name: %s", application)
	for _, g := range s.groups {
		if g.Application != application {
			continue
		}
		if g.Name == name {
			return g, nil
		}
		err = wire.Errorf("DeploymentGroupDoesNotExistException", "No Deployment Group found for name: %s", name)
	}
	return nil, err
}

type groupInput struct{ ApplicationName, DeploymentGroupName string }

func (s *Service) getGroup(in groupInput) (object, error) {
	g, err := s.group(in.ApplicationName, in.DeploymentGroupName)
	if err != nil {
		return nil, err
	}
	attached := []object{}
	for _, name := range g.AutoScalingGroups {
		attached = append(attached, object{"name": name, "hook": g.hooks[name]})
	}
	info := g.describe(g.Config, g.Revision, "targetRevision", g.AutoRollback)
	info["deploymentGroupId"], info["autoScalingGroups"] = g.ID, attached
	info["ec2TagFilters"], info["outdatedInstancesStrategy"] = describeFilters(g.TagFilters), "UPDATE"
	if g.ECS != nil {
		info["ecsServices"] = []object{{"clusterName": g.ECS.Service.Cluster.Name, "serviceName": g.ECS.Service.Name}}
	}
	if g.OnPremises {
		info["onPremisesInstanceTagFilters"] = describeFilters([]TagFilter{{Key: "site"}})
	}
	if len(g.Alarms) > 0 {
		var alarms []object
		for _, name := range g.Alarms {
			alarms = append(alarms, object{"name": name})
		}
		info["alarmConfiguration"] = object{"enabled": true, "alarms": alarms}
	}
	if g.IgnoreOutdated {
		info["outdatedInstancesStrategy"] = "IGNORE"
	}
	if len(g.TagSet) > 0 {
		var lists [][]object
		for _, list := range g.TagSet {
			lists = append(lists, describeFilters(list))
		}
		info["ec2TagSet"] = object{"ec2TagSetList": lists}
	}
	for _, d := range g.deployments {
		if !d.visible() || d.Creator == ByLaunch && s.Switches.LastExcludesLaunch {
			continue
		}
		last := lastDeployment{d.ID, d.Status, wire.Epoch{Time: d.CreateTime}, wire.Epoch{Time: d.EndTime}}
		info["lastAttemptedDeployment"] = last
		if d.Status == Succeeded {
			info["lastSuccessfulDeployment"] = last
		}
	}
	return object{"deploymentGroupInfo": info}, nil
}

type lastDeployment struct {
	ID     string     `json:"deploymentId"`
	Status Status     `json:"status"`
	Create wire.Epoch `json:"createTime"`
	End    wire.Epoch `json:"endTime,omitzero"`
}

// describe gives the members that a group and its deployments have in common.
func (g *Group) describe(config, revision, revisionMember string, rollback bool) object {
	info := object{
		"applicationName": g.Application, "deploymentGroupName": g.Name, "deploymentConfigName": config, "computePlatform": "Server",
		"deploymentStyle": object{"deploymentType": "IN_PLACE", "deploymentOption": "WITHOUT_TRAFFIC_CONTROL"},
	}
	if g.TrafficTime > 0 {
		info["deploymentStyle"] = object{"deploymentType": "IN_PLACE", "deploymentOption": "WITH_TRAFFIC_CONTROL"}
	}
	if g.BlueGreen {
		info["deploymentStyle"] = object{"deploymentType": "BLUE_GREEN", "deploymentOption": "WITH_TRAFFIC_CONTROL"}
	}
	if revision != "" {
		key, etag, pinned := strings.Cut(revision, pinMark)
		at := object{"bucket": g.s.Bucket, "key": key, "bundleType": "zip"}
		if pinned {
			at["eTag"] = etag
		}
		info[revisionMember] = object{"revisionType": "S3", "s3Location": at}
	}
	if g.ECS != nil {
		g.describeECS(info, revision, revisionMember)
	}
	if rollback {
		info["autoRollbackConfiguration"] = object{"enabled": true, "events": []string{onFailure}}
	}
	return info
}

func describeFilters(filters []TagFilter) []object {
	list := []object{}
	for _, f := range filters {
		switch {
		case f.Value == "":
			list = append(list, object{"Type": "KEY_ONLY", "Key": f.Key})
		case f.Key == "":
			list = append(list, object{"Type": "VALUE_ONLY", "Value": f.Value})
		default:
			list = append(list, object{"Type": "KEY_AND_VALUE", "Key": f.Key, "Value": f.Value})
		}
	}
	return list
}

const (
	onFailure      = "DEPLOYMENT_FAILURE"
	maxDescription = 256
)

type createInput struct {
	ApplicationName, DeploymentGroupName, DeploymentConfigName string
	Description, FileExistsBehavior                            string
	UpdateOutdatedInstancesOnly, IgnoreApplicationStopFailures bool

	Revision                   *revisionInput
	OverrideAlarmConfiguration *struct{ Enabled bool }
	AutoRollbackConfiguration  *struct {
		Enabled *bool
		Events  []string
	}
}

func (s *Service) createDeployment(in createInput) (object, error) {
	g, err := s.group(in.ApplicationName, in.DeploymentGroupName)
	if err != nil {
		return nil, err
	}
	d := &Deployment{
		Group: g, Creator: ByUser, Description: in.Description, Config: cmp.Or(in.DeploymentConfigName, g.Config),
		OutdatedOnly: in.UpdateOutdatedInstancesOnly, AutoRollback: g.AutoRollback,
		FileExists: in.FileExistsBehavior, IgnoreStopFailures: in.IgnoreApplicationStopFailures,
	}
	switch {
	case utf8.RuneCountInString(d.Description) > maxDescription:
		return nil, wire.Errorf("DescriptionTooLongException", "The description exceeds %d characters", maxDescription)
	case s.configs[d.Config] == nil:
		return nil, wire.Errorf("DeploymentConfigDoesNotExistException", "No deployment configuration found for name: %s", d.Config)
	case !slices.Contains([]string{"", disallow, "OVERWRITE", "RETAIN"}, d.FileExists):
		return nil, wire.Errorf("InvalidFileExistsBehaviorException", "Invalid fileExistsBehavior: %s", d.FileExists)
	}
	if r := in.AutoRollbackConfiguration; r != nil && (r.Enabled != nil || !s.Switches.EmptyRollbackIgnored) {
		d.AutoRollback = r.Enabled != nil && *r.Enabled && slices.Contains(r.Events, onFailure)
	}
	if override := in.OverrideAlarmConfiguration; override != nil && override.Enabled {
		return nil, wire.NotModelled("an override with other alarms")
	}
	d.IgnoreAlarms = in.OverrideAlarmConfiguration != nil
	if d.Revision, err = g.revisionFor(in); err != nil {
		return nil, err
	}
	if err := d.submit(); err != nil {
		return nil, err
	}
	return object{"deploymentId": d.ID}, nil
}

func (g *Group) revisionFor(in createInput) (string, error) {
	switch r, switches := in.Revision, g.s.Switches; {
	case g.ECS != nil:
		return g.ecsRevisionFor(in)
	case r == nil && (!in.UpdateOutdatedInstancesOnly || switches.RevisionRequired || g.Revision == "" && !switches.NoRevisionFailsLater):
		return "", wire.Errorf("RevisionRequiredException", "Revision cannot be null")
	case r == nil:
		return g.Revision, nil
	case r.RevisionType != "S3" || r.S3Location.Bucket != g.s.Bucket || r.S3Location.Key == "":
		return "", wire.NotModelled("revisions other than keys in the S3 bucket %q", g.s.Bucket)
	case r.S3Location.ETag != "" && g.s.objects.Get(g.s.Bucket, r.S3Location.Key) != nil:
		return r.S3Location.Key + pinMark + r.S3Location.ETag, nil
	default:
		return r.S3Location.Key, nil
	}
}
