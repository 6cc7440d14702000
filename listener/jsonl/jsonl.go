// Package jsonl is the listener that appends events to a file, one JSON object a line.
package jsonl

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

const pieceSize = 512 << 10

type params struct {
	Path string `yaml:"path" doc:"The file that events are appended to." required:"true"`
}

// writer opens its file anew for each batch, and so follows a rotation without being told.
type writer struct {
	outlet.Link
	path    string
	log     *slog.Logger
	encoder event.JSONEncoder
	buffers [2][]byte
	// listed is the file whose entry in its folder is known to be on disk.
	listed os.FileInfo
}

// New is the listener.Factory of the type jsonl.
func New(_ context.Context, p listener.Params) (listener.Listener, error) {
	var given params
	if err := p.Decode(&given); err != nil {
		return nil, err
	}
	if given.Path == "" {
		return nil, errors.New("set params.path to the file that the events are appended to")
	}
	path := outlet.Path(p.Dir, given.Path)
	return &writer{Link: outlet.NewLink("jsonl"), path: path, log: p.Log, encoder: event.JSONEncoder{Database: p.Database}}, nil
}

// Start implements listener.Starter.
func (w *writer) Start(ctx context.Context) error { return w.ProcessEvents(ctx, event.Batch{}) }

// ProcessEvents returns nil once the batch is on disk.
func (w *writer) ProcessEvents(ctx context.Context, batch event.Batch) error {
	return w.Track(w.append(ctx, batch.Events))
}

func (w *writer) append(ctx context.Context, events []event.Event) error {
	file, err := w.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// A new file may have been given the number of a deleted one.
	if info.Size() == 0 || !os.SameFile(info, w.listed) {
		if err := syncFolder(filepath.Dir(w.path)); err != nil {
			return err
		}
		w.listed = info
	}
	size, err := mend(file, info.Size())
	if err != nil {
		return err
	}
	if size < info.Size() {
		w.log.Warn("cut off a half-written last line; its event comes again", "path", w.path, "bytes", info.Size()-size)
	}
	if err := w.write(file, events); err != nil {
		// After a failed sync, what was written may never reach the disk, and leave a hole.
		return errors.Join(err, shorten(file, size))
	}
	return nil
}

// open returns the file once no other listener writes it.
func (w *writer) open(ctx context.Context) (*os.File, error) {
	if info, err := os.Stat(w.path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: name one in params.path, or print events with sqlsync tail", w.path)
	} else if errors.Is(err, os.ErrNotExist) {
		if err := makeFolder(filepath.Dir(w.path)); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(w.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// makeFolder creates a folder and its parents so that they outlast a power cut.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// write encodes each piece while the one before it is being written.
func (w *writer) write(file *os.File, events []event.Event) error {
	var writing errgroup.Group
	for len(events) > 0 {
		piece := w.buffers[0]
		for ; len(events) > 0 && len(piece) < pieceSize; events = events[1:] {
			piece = append(w.encoder.Append(piece, &events[0]), '\n')
		}
		if err := writing.Wait(); err != nil {
			return err
		}
		w.buffers = [2][]byte{w.buffers[1], outlet.Reuse(piece)}
		writing.Go(func() error {
			_, err := file.Write(piece)
			if len(piece) >= pieceSize {
				beginSync(file)
			}
			return err
		})
	}
	if err := writing.Wait(); err != nil {
		return err
	}
	return file.Sync()
}
