package journal

import (
	"slices"
	"strings"
)

// Resource is the canonical name of something that a rollout changes. One
// rollout at a time holds it, whatever its kind.
type Resource string

// Service names an ECS service. It takes names, not ARNs, as do the others.
func Service(cluster, name string) Resource { return Resource("ecs-service:" + cluster + "/" + name) }

// ScalingGroup names an Auto Scaling group.
func ScalingGroup(name string) Resource { return Resource("autoscaling-group:" + name) }

// Function names a Lambda function, with its versions and aliases.
func Function(name string) Resource { return Resource("lambda-function:" + name) }

// DeploymentGroup names one of CodeDeploy's, for EC2.
func DeploymentGroup(application, name string) Resource {
	return Resource("deployment-group:" + application + "/" + name)
}

// fleetPrefix keeps a deployment group's history apart from that of an ECS service with the same two names.
const fleetPrefix = "fleet/"

// FleetTarget is the target of a deployment group's rollouts.
func FleetTarget(application, name string) string { return fleetPrefix + application + "/" + name }

// hostsPrefix has a character that no cluster's name may have.
const hostsPrefix = "hosts:"

// HostsTarget is the target of the rollouts of an Auto Scaling group's hosts.
func HostsTarget(group string) string { return hostsPrefix + group }

// Parameter names an SSM parameter. SSM takes "name" and "/name" for the same.
func Parameter(name string) Resource {
	return Resource("ssm-parameter:" + strings.TrimPrefix(name, "/"))
}

// Concerns reports whether it holds the Auto Scaling group, or a service of the cluster.
// An empty service stands for any, and any other empty name for none.
func (j *Journal) Concerns(group, cluster, service string) bool {
	return slices.ContainsFunc(j.Resources, func(r Resource) bool {
		inCluster := cluster != "" && strings.HasPrefix(string(r), string(Service(cluster, "")))
		return r == ScalingGroup(group) || inCluster && (service == "" || r == Service(cluster, service))
	})
}
