package awsbatch

import (
	"regexp"
	"strings"

	"rollcall/internal/cloud/ec2instance"
)

// Platform is what an environment runs jobs on. A job definition is for one, so all of a queue's environments must share it.
type Platform string

// The platforms that rollcall tells apart. Any other has the name of its type.
const (
	EC2       Platform = "EC2"
	Fargate   Platform = "Fargate"
	Unmanaged Platform = "unmanaged"
	EKS       Platform = "EKS"
)

// Platform does not tell Spot from On-Demand.
func (e Environment) Platform() Platform {
	switch kind := e.Resources.Type; {
	case e.Orchestration == "EKS":
		return EKS
	case e.Type != "MANAGED":
		return Unmanaged
	case kind == "EC2", kind == "SPOT":
		return EC2
	case strings.HasPrefix(kind, "FARGATE"):
		return Fargate
	default:
		return Platform(kind)
	}
}

// graviton matches the families that have a g just after their generation, and the one that came before that rule.
var graviton = regexp.MustCompile(`^([a-z]+\d+g|a1|default_arm64)`)

// Architecture goes by the names of the instance types, which Batch requires to agree. It is "" if there are none.
func (r Resources) Architecture() string {
	switch {
	case len(r.InstanceTypes) == 0:
		return ""
	case graviton.MatchString(r.InstanceTypes[0]):
		return "arm64"
	}
	return "x86_64"
}

// FloatingTemplates lists the launch templates whose version is $Latest or $Default. Batch reads that only when it makes an environment.
func (r Resources) FloatingTemplates() (floating []ec2instance.Template) {
	if r.LaunchTemplate == nil {
		return nil
	}
	for _, t := range append([]ec2instance.Template{r.LaunchTemplate.Template}, r.LaunchTemplate.Overrides...) {
		if t.String() != "" && (t.Version == "" || t.Version[0] == '$') {
			floating = append(floating, t)
		}
	}
	return floating
}
