package ecs

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"rollcall/internal/sandbox/wire"
)

const maxAttributes = 10

var attributeName = regexp.MustCompile(`^[\w./\\-]{1,128}$`)

type targetedAttribute struct {
	attribute
	TargetType string `json:"targetType,omitempty"`
	TargetID   string `json:"targetId"`
}

type attributesOutput struct {
	Attributes []targetedAttribute `json:"attributes"`
}

type attributesInput struct {
	attributesOutput
	Cluster string
}

func (s *Service) putAttributes(in attributesInput) (attributesOutput, error) {
	return s.editAttributes(in, func(custom map[string]string, a attribute) { custom[a.Name] = a.Value })
}

func (s *Service) deleteAttributes(in attributesInput) (attributesOutput, error) {
	return s.editAttributes(in, func(custom map[string]string, a attribute) { delete(custom, a.Name) })
}

// editAttributes makes all of the changes, or none.
func (s *Service) editAttributes(in attributesInput, edit func(map[string]string, attribute)) (out attributesOutput, err error) {
	c, err := s.batch(in.Cluster, "attributes", make([]string, len(in.Attributes)), smallBatch)
	if err != nil {
		return out, err
	}
	edited := map[*Host]map[string]string{}
	for _, a := range in.Attributes {
		h := c.hostAt(a.TargetID, s.w.Now())
		switch {
		case !attributeName.MatchString(a.Name) || strings.HasPrefix(a.Name, "ecs."):
			return out, invalid("The attribute name %q is not valid.", a.Name)
		case cmp.Or(a.TargetType, "container-instance") != "container-instance", a.TargetType == "" && !strings.HasPrefix(a.TargetID, "arn:"):
			return out, invalid("targetType must be container-instance, unless targetId is an ARN.")
		case h == nil || h.Status == Inactive:
			return out, wire.Errorf("TargetNotFoundException", "The target %s was not found.", a.TargetID)
		case edited[h] == nil:
			edited[h] = maps.Clone(h.Attributes)
		}
		edit(edited[h], a.attribute)
		if len(edited[h]) > maxAttributes {
			return out, wire.Errorf("AttributeLimitExceededException", "A container instance may have at most %d custom attributes.", maxAttributes)
		}
	}
	for h, custom := range edited {
		h.Attributes = custom
	}
	c.review()
	return in.attributesOutput, nil
}
