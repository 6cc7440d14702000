package finding

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	one, two := errors.New("one"), errors.New("two")
	var got []string
	for _, f := range Split(fmt.Errorf("outer: %w", errors.Join(
		List("heading", []error{one, fmt.Errorf("two: run %w", SQLf("GRANT %s;", "x"))}),
		Warn(errors.Join(one, two)), Warn(nil),
		fmt.Errorf("%w (%w)", one, two),
	))) {
		got = append(got, fmt.Sprintf("%t|%s|%s", f.Warning, f.Message, f.SQL))
	}
	if want := []string{"false|one|", "false|two: run|GRANT x;", "true|one|", "true|two|", "false|one (two)|"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
