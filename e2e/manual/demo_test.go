package manual_test

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestTheDemoRunsWhateverLogTheEnvironmentAsksFor(t *testing.T) {
	t.Parallel()
	node := &testnode.Node{Dir: t.TempDir(), Env: []string{"SQLSYNC_LOG_FORMAT=json", "SQLSYNC_LOG_LEVEL=error"}}
	node.Command(t, "demo").Expect(t, 0, "Both sides are equal")
}
