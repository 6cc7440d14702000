// Command audit is sqlsync with one more type of listener, "audit", which appends to a file what
// changed in each row.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

func main() {
	listener.Register("audit", newAudit)
	sqlsync.Main()
}

type audit struct{ path string }

func newAudit(_ context.Context, params listener.Params) (listener.Listener, error) {
	var settings struct{ Path string }
	if err := params.Decode(&settings); err != nil {
		return nil, err
	}
	if settings.Path == "" {
		return nil, errors.New("the parameter path is missing: name the file to write to")
	}
	if !filepath.IsAbs(settings.Path) {
		settings.Path = filepath.Join(params.Dir, settings.Path)
	}
	return audit{settings.Path}, nil
}

// ProcessEvents opens the file each time, so that it can be rotated, and returns only once the
// lines are on disk, since sqlsync then forgets the events.
func (a audit) ProcessEvents(_ context.Context, batch event.Batch) error {
	var lines bytes.Buffer
	for _, e := range batch.Events {
		describe(&lines, &e)
	}
	file, err := os.OpenFile(a.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = lines.WriteTo(file)
	return errors.Join(err, file.Sync(), file.Close())
}

var verbs = map[event.Op]string{
	event.OpRead: "found", event.OpInsert: "inserted", event.OpUpdate: "updated",
	event.OpDelete: "deleted", event.OpTruncate: "truncated", event.OpSchemaChange: "altered",
}

// describe quotes values, so that none can forge a line.
func describe(line *bytes.Buffer, e *event.Event) {
	fmt.Fprintf(line, "%s %s %s %s", e.Transaction.CommitTime().UTC().Format(time.RFC3339), e.ID(), verbs[e.Op], e.Table)
	shown := e.Current().Fields()
	if e.Op == event.OpUpdate {
		shown = e.Key()
	}
	for _, f := range shown {
		fmt.Fprintf(line, " %s=%s", f.Name(), quote(f))
	}
	switch e.Op {
	case event.OpUpdate:
		for _, column := range e.Changed() {
			fmt.Fprintf(line, " %s:%s->%s", column, quote(e.Old().Get(column)), quote(e.New().Get(column)))
		}
	case event.OpSchemaChange:
		fmt.Fprintf(line, " %q", e.Cause())
	}
	if e.PossibleDuplicate {
		line.WriteString(" (may be a repeat)")
	}
	line.WriteByte('\n')
}

func quote(f event.Field) string {
	if !f.Value.HasData() {
		return f.String()
	}
	return fmt.Sprintf("%q", f)
}
