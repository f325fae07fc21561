package lambdarelease

import (
	"context"
	"errors"
	"fmt"

	"rollcall/internal/cloud/awslambda"
	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/usage"
)

// observed is a function, its alias and its pointer, as they were read.
type observed struct {
	// latest is zero if the function does not exist, and served is what its callers get.
	latest, served awslambda.Function
	route          awslambda.Route
	// promotes says that callers of the bare name get $LATEST only once it is published, and unpromoted that it never has been.
	promotes, unpromoted bool
	// pointed is zero if the parameter does not exist.
	pointed s3artifact.Artifact
	pointer string
}

// read takes "" for no alias and for no parameter.
func (c clients) read(ctx context.Context, alias, parameter string, mayBeUnborn bool) (now observed, err error) {
	now.latest, err = c.lambda.Get(ctx, awslambda.Latest)
	switch {
	case errors.Is(err, awslambda.ErrUnknown) && mayBeUnborn:
		err = nil
	case errors.Is(err, awslambda.ErrUnknown):
		err = usage.Advise("%w; before the first apply, release with %s", err, usage.PointerOnly)
	case err != nil:
	case now.latest.Image != "" && parameter != "":
		err = usage.Errorf("%s: %s is a container-image function, and a pointer names a zip", usage.Parameter, c.function)
	case alias == "" && now.latest.Managed:
		now.promotes = true
		if now.served, err = c.lambda.Get(ctx, awslambda.LatestPublished); errors.Is(err, awslambda.ErrUnknown) {
			now.served, now.unpromoted, err = now.latest, true, nil
		}
	case alias == "":
		now.served = now.latest
	default:
		if now.route, _, err = c.lambda.Alias(ctx, alias); err == nil {
			now.served, err = c.lambda.Get(ctx, now.route.Version)
		}
	}
	if err != nil {
		return now, err
	}
	err = c.readPointer(ctx, &now, parameter)
	return now, err
}

func (c clients) readPointer(ctx context.Context, now *observed, parameter string) error {
	if parameter == "" {
		return nil
	}
	found, err := c.ssm.Get(ctx, parameter)
	if err != nil || found.Version == 0 {
		return err
	}
	now.pointer = found.Value
	if now.pointed, err = s3artifact.ParsePointer(found.Value); err != nil {
		return fmt.Errorf("parameter %s is left alone: %w", parameter, err)
	}
	return nil
}

// String says what callers get, or is "" if the function does not exist.
func (s observed) String() string {
	if s.served.SHA256 == "" {
		return ""
	}
	words := fmt.Sprintf("code %s, version %s", s.served.Code().Short(), s.served.Version)
	for version, share := range s.route.Weights {
		words += fmt.Sprintf(", but version %s for %.4g%% of calls", version, 100*share)
	}
	return words
}

// pointsAt reports whether the pointer already names the code. An image has none, and needs none.
func (s observed) pointsAt(a awslambda.Code) bool {
	return s.pointed.Bucket == a.Bucket && s.pointed.Key == a.Key
}

// runs reports whether every caller gets the code, and no update to it is still under way or has failed.
func (s observed) runs(a awslambda.Code) bool {
	return s.latest.SHA256 == a.SHA256 && s.served.SHA256 == a.SHA256 && len(s.route.Weights) == 0 &&
		s.latest.Busy == "" && s.latest.Failure == "" && !s.unpromoted
}
