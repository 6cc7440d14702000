// Package marks tests, through the built binary, the changes that a source is told not to deliver:
// marked transactions, and a backlog past max_source_lag.
package marks

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

func TestMain(m *testing.M) { testnode.Main(m) }
