package acceptance

import (
	"strings"
	"testing"
)

func TestTheCallersSettingsDoNotReachAStory(t *testing.T) {
	for _, name := range []string{"TF_VAR_size", "TF_WORKSPACE", "ROLLCALL_NOTIFY", "ROLLCALL_SETTLE_SCALE", "ROLLCALL_OPERATOR", "ROLLCALL_TABLE"} {
		t.Setenv(name, "the-callers")
	}
	r := &run{Options: Options{Speed: 1}}
	said, err := r.execute(t.Context(), ".", nil, "sh", "-c", "env | grep -e ^TF_ -e ^ROLLCALL_")
	if err != nil || strings.Contains(said, "the-callers") || !strings.Contains(said, "ROLLCALL_TABLE="+table) {
		t.Errorf("%v\n%s", err, said)
	}
}
