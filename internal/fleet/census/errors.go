package census

import (
	"errors"

	"rollcall/internal/cloud"
	"rollcall/internal/fleet/store"
)

// Transient reports whether a failed read of the table, or of AWS, is worth
// repeating. A denial or a missing table needs a person.
func Transient(err error) bool {
	if _, missing := errors.AsType[*store.MissingTableError](err); missing {
		return false
	}
	outcome := cloud.Classify(err)
	return outcome == cloud.Throttled || outcome == cloud.Unknown
}
