// Command counting is sqlsync with the listener "count", which does nothing with its events but
// count them. It appends the count to the file "counts" when it is closed.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

type counter struct {
	dir    string
	events int
}

func (c *counter) ProcessEvents(_ context.Context, batch event.Batch) error {
	c.events += len(batch.Events)
	return nil
}

func (c *counter) Close() error {
	file, err := os.OpenFile(filepath.Join(c.dir, "counts"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, c.events)
	return errors.Join(err, file.Close())
}

func main() {
	listener.Register("count", func(_ context.Context, p listener.Params) (listener.Listener, error) {
		return &counter{dir: p.Dir}, nil
	})
	sqlsync.Main()
}
