package arbiter

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/inspect"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// Examine tells whether a lease could be kept, and changes nothing. It returns the database's
// address, and the stream that the group's lease names, if there is one.
func Examine(ctx context.Context, config Config) (address, stream string, _ error) {
	config.Create = false
	a, err := New(config)
	if err != nil {
		return "", "", err
	}
	defer a.Close()
	_, found := inspect.Database{URL: config.URL, Dir: config.Dir}.Examine(ctx, inspect.Use{Own: []event.TableName{{Name: table}}})
	if finding.HasProblem(found) {
		return a.address, "", found
	}
	if path, isFile := strings.CutPrefix(a.address, "sqlite:"); isFile {
		if _, err := os.Stat(path); err != nil {
			return a.address, "", found
		}
	}
	lease, _, err := a.Read(ctx)
	return a.address, lease.Stream, errors.Join(found, err)
}
