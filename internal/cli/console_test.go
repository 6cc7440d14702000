package cli

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/node"
)

func TestStatusEscapesWhatWouldSteerATerminal(t *testing.T) {
	const hostile = "é\x1b[2J\r\t\u009b\u202e"
	text := statusText(node.Status{Groups: []node.GroupStatus{{
		Name: "shop", Source: node.SourceStatus{Name: hostile},
		Listeners: []node.ListenerStatus{{Name: "replica", Error: "table " + hostile + "\nrun this"}},
	}}})
	if strings.Count(text, `é\x1b[2J\r\t\u009b\u202e`) != 2 || !strings.Contains(text, "\n  run this") {
		t.Errorf("%q", text)
	}
}
