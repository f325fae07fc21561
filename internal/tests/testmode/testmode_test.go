package testmode

import (
	"fmt"
	"testing"
)

func TestNoSampleOfATestsCasesIsEmpty(t *testing.T) {
	skipped := 0
	for test := range 100 {
		ran := 0
		for _, name := range []string{"a", "b", "c"} {
			if chosen(fmt.Sprintf("Test%d/%s", test, name), 50) {
				ran++
			}
		}
		if skipped += 3 - ran; ran == 0 {
			t.Errorf("Test%d would pass with no case run", test)
		}
	}
	if skipped < 150 {
		t.Errorf("only %d of 300 cases are skipped, so this is no sample", skipped)
	}
}
