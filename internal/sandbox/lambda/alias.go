package lambda

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"rollcall/internal/sandbox/wire"
)

const provisionTime = 30 * time.Second

type routing struct{ AdditionalVersionWeights map[string]float64 }

func (c call) describeAlias(name string) object {
	a := c.Aliases[name]
	info := object{"Name": name, "FunctionVersion": a.Version, "RevisionId": a.revision}
	if len(a.Weights) > 0 {
		info["RoutingConfig"] = routing{a.Weights}
	}
	return info
}

func (c call) listAliases() object {
	all := []object{}
	for _, name := range slices.Sorted(maps.Keys(c.Aliases)) {
		all = append(all, c.describeAlias(name))
	}
	return object{"Aliases": all}
}

type aliasInput struct {
	FunctionVersion, RevisionID string
	RoutingConfig               *routing
}

func (c call) updateAlias(in aliasInput) (object, error) {
	before := c.Aliases[c.alias]
	target, weights := c.Resolve(cmp.Or(in.FunctionVersion, before.Version)), before.Weights
	if in.RoutingConfig != nil || c.s.Switches.OmittedRoutingClears {
		weights = cmp.Or(in.RoutingConfig, &routing{}).AdditionalVersionWeights
	}
	switch {
	case in.RevisionID != "" && in.RevisionID != before.revision:
		return nil, stale()
	case target == nil:
		return nil, notFound(c.Name + ":" + in.FunctionVersion)
	case target.pending:
		return nil, conflict("The version is Pending.")
	case in.RoutingConfig != nil && c.checkWeights(target, weights) != nil:
		return nil, c.checkWeights(target, weights)
	}
	c.Point(c.alias, target.Number)
	if c.Aliases[c.alias].Weights = weights; c.Provisioned && len(weights) == 0 && target.Number != before.Version {
		c.provision(c.Aliases[c.alias], before.Version)
	}
	return c.describeAlias(c.alias), nil
}

func (c call) checkWeights(target *Version, weights map[string]float64) error {
	if len(weights) > 1 {
		return invalid("Number of items in AdditionalVersionWeights cannot be greater than 1")
	}
	for number, weight := range weights {
		switch other := c.Resolve(number); {
		case weight < 0 || weight > 1:
			return wire.Errorf("ValidationException", "A weight must be from 0 to 1.")
		case other == nil:
			return notFound(c.Name + ":" + number)
		case other == target || number == Latest || target.Number == Latest || other.Role != target.Role:
			return invalid("An alias splits its calls only between two published versions that have one role.")
		}
	}
	return nil
}

// provision keeps the calls on the version before, until the new one has started. If it cannot, they stay there.
func (c call) provision(a *Alias, before string) {
	a.Weights, a.provisioning = map[string]float64{before: 1}, "IN_PROGRESS"
	fails := c.Resolve(a.Version).flaw == FailsWhenInvoked
	c.s.w.Work(provisionTime, func() {
		if a.provisioning = "FAILED"; !fails {
			a.Weights, a.provisioning = nil, "READY"
		}
	})
}

func (c call) describeProvisioning(alias string) (object, error) {
	if c.Aliases[alias] == nil || !c.Provisioned {
		return nil, wire.Refusal(http.StatusNotFound, "ProvisionedConcurrencyConfigNotFoundException", "No Provisioned Concurrency Config found")
	}
	info := object{"Status": cmp.Or(c.Aliases[alias].provisioning, "READY")}
	if info["Status"] == "FAILED" {
		info["StatusReason"] = "FUNCTION_ERROR_INIT_FAILURE"
	}
	return info, nil
}
