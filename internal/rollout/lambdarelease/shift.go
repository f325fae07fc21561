package lambdarelease

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/rollout"
	"rollcall/internal/usage"
)

// shift is the move that sends a share of the calls to the new version.
func shift(percent int) move { return move(fmt.Sprint("shift ", percent)) }

func checkShift(percents []int, alias string) error {
	for i, percent := range percents {
		if percent < 1 || percent > 99 || i > 0 && percent <= percents[i-1] {
			return usage.Errorf("%s takes rising percentages from 1 to 99, such as 10,50", usage.Shift)
		}
	}
	if len(percents) > 0 && alias == "" {
		return usage.Errorf("%s needs %s, since only an alias can split its calls", usage.Shift, usage.Alias)
	}
	return nil
}

// refuseShift names a setting that keeps Lambda from splitting calls between what serves and a new version.
func (p *planner) refuseShift() error {
	differ := slices.DeleteFunc(p.latest.SettingsThatDiffer(p.served), func(name string) bool {
		return name != "Role" && name != "DeadLetterConfig"
	})
	if len(p.Shift) == 0 || len(differ) == 0 {
		return nil
	}
	return usage.Advise("the new version and version %s differ in %s, so Lambda cannot split calls between them: do it without %s",
		p.served.Version, strings.Join(differ, " and "), usage.Shift)
}

// moveCallers adds the shifts, and then the move of the alias itself.
func (p *planner) moveCallers(w *work) {
	if w.routeBeforeMove().Version != awslambda.Latest { // or its callers have the new version's code and settings already
		w.Shift = p.Shift
	}
	for _, percent := range w.Shift {
		w.add(true, shift(percent))
	}
	w.add(true, alias)
}

func (w *work) shiftStep(percent int) rollout.Step {
	return rollout.Step{
		Says: fmt.Sprintf("send %d%% of the calls to the new version, and bake", percent), Undo: w.unshift,
		Leaves: w.Alias + " may send a share of its calls to version " + w.After.Version, Until: string(alias),
		Do: func(ctx context.Context, r *rollout.Run) error {
			old := w.routeBeforeMove().Version
			if old == w.After.Version {
				return nil // Lambda saw nothing new to publish
			}
			if err := w.awaitCallable(ctx, r, w.After.Version); err != nil {
				return err
			}
			split := awslambda.Route{Version: old, Weights: map[string]float64{w.After.Version: float64(percent) / 100}}
			if err := w.route(ctx, r, old, split, ""); err != nil {
				return err
			}
			return r.Bake(ctx, w.healthAt(split))
		},
	}
}

// isShifted reports whether a route is one of the rollout's own splits.
func (w *work) isShifted(route awslambda.Route) bool {
	return route.Version == w.routeBeforeMove().Version && slices.ContainsFunc(w.Shift, func(percent int) bool {
		return route.Weights[w.After.Version] == float64(percent)/100
	})
}

// unshift restores the version and the weights, unless someone else has set others.
func (w *work) unshift(ctx context.Context, r *rollout.Run) error {
	now, _, err := w.lambda.Alias(ctx, w.Alias)
	if err != nil || !w.isShifted(now) {
		return err
	}
	return w.route(ctx, r, now.Version, w.routeBeforeMove(), alias)
}

// healthAt is the goal that the new version takes calls, and that the alias, if there is one, has the route.
func (w *work) healthAt(route awslambda.Route) rollout.Look {
	return func(ctx context.Context) (move rollout.Move, _ error) {
		version := awslambda.Latest
		if w.has(promote) {
			version = awslambda.LatestPublished
		}
		if w.Alias != "" {
			now, _, err := w.lambda.Alias(ctx, w.Alias)
			version = w.After.Version
			if err != nil {
				return move, err
			}
			if now.Version != route.Version || !maps.Equal(now.Weights, route.Weights) {
				return move, rollout.Suspect(fmt.Errorf("someone else has changed %s, which points at version %s", w.Alias, now.Version))
			}
		}
		switch f, err := w.lambda.Get(ctx, version); {
		case err != nil:
			return move, err
		case f.SHA256 != w.After.Code.SHA256:
			return move, othersCode(f)
		default:
			return rollout.Move{Says: f.Busy}, takesCalls(f)
		}
	}
}

// Health implements rollout.Provable.
func (w *work) Health(*rollout.Run) rollout.Look {
	return w.healthAt(awslambda.Route{Version: w.After.Version})
}

// Facts implements rollout.Provable.
func (w *work) Facts() []string {
	return []string{"ROLLCALL_FUNCTION=" + w.Function, "ROLLCALL_ALIAS=" + w.Alias, "ROLLCALL_FUNCTION_VERSION=" + w.After.Version}
}
