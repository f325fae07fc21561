package codedeploy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"go.yaml.in/yaml/v3"

	"rollcall/internal/sandbox/ecs"
	"rollcall/internal/sandbox/wire"
)

type revisionInput struct {
	RevisionType   string
	S3Location     struct{ Bucket, Key, BundleType, ETag string }
	AppSpecContent struct{ Content, Sha256 string }
}

// appSpec is an ECS revision. It is named by its text's SHA-256.
type appSpec struct {
	TaskDefinition   string
	LoadBalancerInfo struct {
		ContainerName string
		ContainerPort int
	}
	CapacityProviderStrategy []ecs.Share

	application, text string
	// problem is why it cannot be deployed, which only a deployment reveals.
	problem error
}

// RegisterAppSpec stores an AppSpec, in JSON or YAML, and gives the revision's name.
func (g *Group) RegisterAppSpec(text string) string {
	spec, err := parseAppSpec([]byte(text))
	spec.application, spec.text, spec.problem = g.Application, text, err
	sum := sha256.Sum256([]byte(text))
	name := hex.EncodeToString(sum[:])
	g.s.appSpecs[name] = spec
	return name
}

func parseAppSpec(text []byte) (spec appSpec, err error) {
	if !json.Valid(text) {
		var tree any
		if err := yaml.Unmarshal(text, &tree); err != nil {
			return spec, err
		}
		if text, err = json.Marshal(tree); err != nil {
			return spec, err
		}
	}
	var file struct {
		Version   json.RawMessage
		Resources []map[string]struct {
			Type       string
			Properties appSpec
		}
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return spec, err
	}
	if file.Version == nil || len(file.Resources) != 1 || file.Resources[0]["TargetService"].Type != "AWS::ECS::Service" {
		return spec, errors.New("it needs a version and one TargetService of type AWS::ECS::Service")
	}
	return file.Resources[0]["TargetService"].Properties, nil
}

// resolve finds the definition to deploy, or says why there is none.
func (a appSpec) resolve(l *ecs.Workload) (def *ecs.Definition, problem string) {
	def = l.Cluster.Service().Definition(a.TaskDefinition)
	switch {
	case a.problem != nil:
		return nil, "The AppSpec file is not valid: " + a.problem.Error()
	case def == nil || !def.Active() || def.ARN != a.TaskDefinition:
		return nil, "The AppSpec file does not give the ARN of an active task definition."
	case !def.HasContainer(a.LoadBalancerInfo.ContainerName, a.LoadBalancerInfo.ContainerPort):
		return nil, "The task definition has no container with the name and port in LoadBalancerInfo."
	}
	for _, share := range a.CapacityProviderStrategy {
		if l.Cluster.Provider(share.Provider) == nil && !ecs.IsFargate(share.Provider) {
			return nil, "The cluster has no capacity provider " + share.Provider + "."
		}
	}
	return def, ""
}

func (g *Group) ecsRevisionFor(in createInput) (string, error) {
	switch r := in.Revision; {
	case in.UpdateOutdatedInstancesOnly:
		return "", wire.Errorf("InvalidUpdateOutdatedInstancesOnlyValueException", "An ECS deployment cannot update outdated instances only")
	case r == nil:
		return "", wire.Errorf("RevisionRequiredException", "Revision cannot be null")
	case r.RevisionType != "AppSpecContent":
		return "", wire.NotModelled("ECS revisions other than AppSpecContent")
	}
	given := in.Revision.AppSpecContent
	if _, known := g.s.appSpecs[given.Sha256]; known && given.Content == "" {
		return given.Sha256, nil
	}
	name := g.RegisterAppSpec(given.Content)
	if given.Content == "" || given.Sha256 != "" && given.Sha256 != name {
		return "", wire.Errorf("InvalidRevisionException", "The AppSpec content is empty or does not match its SHA-256")
	}
	return name, nil
}

type getRevisionInput struct {
	ApplicationName string
	Revision        revisionInput
}

func (s *Service) getRevision(in getRevisionInput) (object, error) {
	if in.Revision.RevisionType != "AppSpecContent" {
		return nil, wire.NotModelled("reading revisions other than AppSpecContent")
	}
	name := in.Revision.AppSpecContent.Sha256
	spec, ok := s.appSpecs[name]
	if !ok || spec.application != in.ApplicationName {
		return nil, wire.Errorf("RevisionDoesNotExistException", "The revision does not exist")
	}
	return object{"applicationName": spec.application, "revision": object{
		"revisionType": "AppSpecContent", "appSpecContent": object{"content": spec.text, "sha256": name},
	}}, nil
}
