package rollouttest

import (
	"testing"

	"rollcall/internal/cloud"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/gateway"
)

// After makes a change once, with the world held, just after a call has had its effect.
func After(sb *sandbox.Sandbox, operation string, change func()) {
	sb.Inject(gateway.Fault{Operation: operation, Times: 1, After: func(gateway.Call) { sb.Do(change) }})
}

// Accepted counts the calls of some actions that were not refused.
func Accepted(sb *sandbox.Sandbox, actions ...string) (n int) {
	for _, call := range sb.Calls(actions...) {
		if call.Refusal == "" {
			n++
		}
	}
	return n
}

// WroteNothing checks that no call changed anything outside rollcall's table.
func WroteNothing(t *testing.T, sb *sandbox.Sandbox) {
	t.Helper()
	for _, call := range sb.Calls() {
		if call.Service != "dynamodb" && !cloud.IsRead(call.Action()) {
			t.Errorf("it called %s", call.Action())
		}
	}
}
