package policy

import (
	"slices"

	"rollcall/internal/fleet/roster"
	"rollcall/internal/usage"
)

func codeDeployRelease(s Scope) []Statement {
	fleet := roster.Fleet{Application: orAll(s.Fleet.Application), Group: orAll(s.Fleet.Group)}
	return slices.Concat(s.journal(), s.readFleet(), s.readBundles(), []Statement{
		s.forDeploymentGroup(s.partitions("KeepCatchUpsOut", "GetItem UpdateItem", fleet.Partition())),
		s.onDeploymentGroup("Release", "CreateDeployment"),
		s.forDeploymentGroup(allow("Revisions", "codedeploy", "GetApplicationRevision RegisterApplicationRevision", s.application()).implicit()),
		s.forDeploymentGroup(s.deploymentConfigs().implicit()),
		s.forDeploymentGroup(stopDeployments("Stop")),
		// Going back sets the group's alarms aside, since they ring for the revision that it leaves.
		s.onDeploymentGroup("OverrideAlarms", "UpdateDeploymentGroup").implicit().covers("on every setting of the deployment group"),
	})
}

// readFleet is what it takes to tell which instances have a deployment group's revision.
func (s Scope) readFleet() []Statement {
	return []Statement{
		s.onDeploymentGroup("ReadDeployments", "BatchGetDeployments GetDeploymentGroup ListDeployments"),
		s.forDeploymentGroup(allow("ReadInstalls", "codedeploy", "BatchGetDeploymentTargets ListDeploymentTargets", "*")),
		s.forDeploymentGroup(allow("ReadMembers", "autoscaling", "DescribeAutoScalingGroups", "*")),
		s.forDeploymentGroup(allow("ReadInstances", "ec2", "DescribeInstances", "*")),
	}
}

// readBundles covers zips and revisions under any key.
func (s Scope) readBundles() []Statement {
	bucket := s.bucket()
	return []Statement{
		allow("ReadZips", "s3", "GetObject", bucket+"/*").by(usage.Bucket, s.Bucket),
		allow("ReadZipVersions", "s3", "GetObjectVersion", bucket+"/*").implicit().by(usage.Bucket, s.Bucket),
		// Without it, S3 answers 403 for a key that is merely missing.
		allow("TellMissingFromDenied", "s3", "ListBucket", bucket).implicit().by(usage.Bucket, s.Bucket),
	}
}
