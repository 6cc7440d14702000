// Command connector is sqlsync with a source of its own: a folder of JSON files, each of which is
// a row of the table "documents". From this folder, run:
//
//	go run . run -c sqlsync.yaml
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sqlsync-io/sqlsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

func main() {
	source.Register("files", newFolder)
	sqlsync.Main()
}

var documents = &event.Table{
	TableName: event.TableName{Name: "documents"},
	Columns: []event.Column{
		{Name: "name", Type: event.Type{Kind: event.KindText, Size: 255}},
		{Name: "body", Type: event.Type{Kind: event.KindJSON}},
	},
	Key: []int{0},
}

type folder struct {
	Path            string `yaml:"path"`
	source.Schedule `yaml:",inline"`
	absolute        string
}

func newFolder(_ context.Context, params source.Params) (source.Source, error) {
	f := &folder{}
	if err := params.Decode(f); err != nil {
		return nil, err
	}
	if f.Path == "" {
		return nil, errors.New("the parameter path is missing: give the folder to read")
	}
	if f.absolute = f.Path; !filepath.IsAbs(f.Path) {
		f.absolute = filepath.Join(params.Dir, f.Path)
	}
	return f, nil
}

func (f *folder) DefaultID() string { return "files " + f.Path }

func (*folder) Describe(context.Context) ([]*event.Table, error) {
	return []*event.Table{documents}, nil
}

func (f *folder) TraverseAll(_ context.Context, t *source.Traversal) error {
	entries, err := os.ReadDir(f.absolute) // sorted by name
	if err != nil {
		return err
	}
	done := string(t.Resume())
	for _, entry := range entries {
		name := entry.Name()
		if name <= done || filepath.Ext(name) != ".json" {
			continue
		}
		if err := f.put(t, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := t.Checkpoint([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) put(t *source.Traversal, name string) error {
	body, err := os.ReadFile(filepath.Join(f.absolute, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it has just been deleted
	} else if err != nil {
		return err
	}
	row, err := event.NewRow(documents, name, string(body))
	if err != nil {
		return err
	}
	return t.Put(documents, row)
}
