// Package marks tests, through the built binary, the changes that a source is told not to deliver:
// marked transactions, and a backlog past max_source_lag.
package marks

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }

func onSources(t *testing.T, engines []testdb.Engine, test func(t *testing.T, source *testdb.Database)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, testdb.New(t, engine))
		})
	}
}
