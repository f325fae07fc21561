package packaging

import (
	"strings"
	"testing"
)

var anySum = strings.Repeat("ab", 32)

func TestUserDataLeavesRoomAndHoldsNoRawText(t *testing.T) {
	script, err := UserData("s3://b/$(reboot) '.deb", anySum, []byte(`{"table": "${reboot}"}`))
	if err != nil || len(script) > maxUserData/2 || strings.Contains(script, "reboot") {
		t.Errorf("got %v and %d bytes:\n%s", err, len(script), script)
	}
}

func TestUserDataRefuses(t *testing.T) {
	for _, c := range []struct{ url, sum, settings, want string }{
		{"ftp://host/a.deb", anySum, "", "URL"},
		{"s3://b/a.zip", anySum, "", "URL"},
		{"s3://b/a.deb", "abc", "", "64"},
		{"s3://b/a.deb", anySum, strings.Repeat(" ", maxUserData), "at most"},
	} {
		if _, err := UserData(c.url, c.sum, []byte(c.settings)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.url, c.sum, err, c.want)
		}
	}
}
