package main

import (
	"strings"
	"testing"
)

func TestOnlyCompleteSuccessPasses(t *testing.T) {
	const output = `{"Action":"output","Package":"p","Test":"T","Output":"detail\n"}` + "\n"
	for name, c := range map[string]struct {
		end  string
		want bool
	}{
		"passing test":          {`{"Action":"pass","Package":"p","Test":"T"}`, true},
		"package without tests": {`{"Action":"skip","Package":"q"}`, true},
		"skipped test":          {`{"Action":"skip","Package":"p","Test":"T"}`, false},
		"failing test":          {`{"Action":"fail","Package":"p","Test":"T"}`, false},
		"test cut short":        {`{"Action":"fail","Package":"p"}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			var shown string
			if got := report(strings.NewReader(output+c.end), func(s string) { shown += s }, false); got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
			if strings.Contains(shown, "detail") == c.want {
				t.Errorf("a test's output must show exactly when the run fails; got %q", shown)
			}
		})
	}
}
