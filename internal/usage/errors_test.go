package usage

import (
	"errors"
	"fmt"
	"testing"
)

func TestAnotherInterfaceNamesOnlyTheFlags(t *testing.T) {
	inner := Advise("leave %s out of %s", Exclude, "prod/api--service")
	err := fmt.Errorf("it said --service: %w", errors.Join(Errorf("%s and %s: %w", Service, Force, inner), errors.New("plain")))
	const want = "it said --service: service and --force: leave exclude out of prod/api--service\nplain"
	if got := (Naming{Service: "service", Exclude: "exclude"}).Within(err.Error(), err); got != want {
		t.Errorf("got %q", got)
	}
}
