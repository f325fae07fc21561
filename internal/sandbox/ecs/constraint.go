package ecs

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"rollcall/internal/sandbox/wire"
)

// constraint is a parsed memberOf expression.
type constraint func(*Host) bool

// clause is one comparison: a subject, an operator, and a value or a list.
var clause = regexp.MustCompile(`^(ec2InstanceId|attribute:[\w./\\-]+)\s+` +
	`(?:(!?exists)|(==|!=)\s+([\w.:/@-]+)|(in|not_in)\s+\[([\w.:/@, -]+)\])$`)

func parseConstraints(expressions []string) (constraints []constraint, err error) {
	for _, expression := range expressions {
		for text := range strings.SplitSeq(expression, " and ") {
			c, err := parseConstraint(strings.TrimSpace(text))
			if err != nil {
				return nil, err
			}
			constraints = append(constraints, c)
		}
	}
	return constraints, nil
}

func parseConstraint(text string) (constraint, error) {
	m := clause.FindStringSubmatch(text)
	if m == nil {
		return nil, wire.NotModelled("the expression %q", text)
	}
	subject, operator := m[1], m[2]+m[3]+m[5]
	values := strings.Fields(strings.ReplaceAll(m[4]+m[6], ",", " "))
	return func(h *Host) bool {
		value, exists := h.property(subject)
		switch operator {
		case "exists":
			return exists
		case "!exists":
			return !exists
		case "==", "in":
			return slices.Contains(values, value)
		default:
			return !slices.Contains(values, value)
		}
	}, nil
}

func (h *Host) property(subject string) (value string, exists bool) {
	if subject == "ec2InstanceId" {
		return h.Instance.ID, true
	}
	for _, a := range h.attributes() {
		if a.Name == strings.TrimPrefix(subject, "attribute:") {
			return a.Value, true
		}
	}
	return "", false
}

type attribute struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

func (h *Host) attributes() []attribute {
	i := h.Instance
	all := []attribute{{"ecs.availability-zone", i.Zone}, {"ecs.instance-type", i.Type}, {"ecs.ami-id", i.AMI}}
	for _, name := range slices.Sorted(maps.Keys(h.Attributes)) {
		all = append(all, attribute{name, h.Attributes[name]})
	}
	return all
}
