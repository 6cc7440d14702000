package cursor

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testformat"
)

func TestGoldenStates(t *testing.T) {
	const file = "states.txt"
	record := func(t *testing.T, dir string) {
		var states []byte
		for _, log := range []struct {
			scheme Scheme
			gtids  string
		}{
			{Offsets, ""},
			{MySQLGTIDs, "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:7,4e11fa47-71ca-11e1-9e33-c80aa9429562:1-2"},
			{MariaDBGTIDs, "0-1-17,2-3-4"},
		} {
			c, err := New(log.scheme, "the log.000012", 3456, log.gtids)
			testdb.Must(t, err)
			c.Server, c.Database, c.Selection, c.Created, c.LastStart, c.LastSum, c.Unreported = "server", 1, 2, 3, 4, 5, "*"
			states = append(c.AppendState(states), '\n')
		}
		testdb.Must(t, os.WriteFile(filepath.Join(dir, file), states, 0o600))
	}
	open := func(t *testing.T, dir string) (content string) {
		states, err := os.ReadFile(filepath.Join(dir, file))
		testdb.Must(t, err)
		for line := range strings.Lines(string(states)) {
			c, err := Parse([]byte(strings.TrimSuffix(line, "\n")))
			testdb.Must(t, err)
			content += fmt.Sprintf("position %d at %s: server %s, database %d, selection %d, file %q of %d, offset %d, last %d with sum %d, unreported %s\n",
				c.Position(), c, c.Server, c.Database, c.Selection, c.File, c.Created, c.Offset, c.LastStart, c.LastSum, c.Unreported)
			if _, err := Parse([]byte("99" + line[strings.IndexByte(line, ' '):])); err == nil || !strings.Contains(err.Error(), "version") {
				t.Errorf("a newer state gives %v", err)
			}
		}
		return content
	}
	testformat.Golden{Name: "mysql-state", Record: record, Open: open}.Check(t)
}
