// Package parts makes a group's source, listeners, views and arbiter from its definition, and
// registers the built-in types. Making a part connects to nothing.
package parts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

// Quiet is the log of a part that is made only to be asked something.
var Quiet = slog.New(slog.DiscardHandler)

// Kit makes the parts of one group.
type Kit struct {
	*config.Group
	// Secret keys the hashes of masked columns.
	Secret func() ([]byte, error)
	Log    *slog.Logger
}

// Trial returns a Kit whose parts are tried out, and never run.
func Trial(g *config.Group) Kit {
	return Kit{Group: g, Log: Quiet, Secret: func() ([]byte, error) { return make([]byte, sha256.Size), nil }}
}

// MaskSecret returns what a node keys the hashes of masked columns with, which is the same on all
// members. One that has no key gets its own.
func MaskSecret(cfg *config.Config, own func() ([]byte, error)) (_ []byte, err error) {
	keys := cfg.Keys
	if cfg.Cluster != nil {
		if keys, err = cfg.Cluster.Keyring(); err != nil {
			return nil, err
		}
	}
	if keys == nil {
		return own()
	}
	return keys.MaskSecret(), nil
}

// NewListener makes a listener of the given source, whose rows it fetches through rows.
func (k Kit) NewListener(ctx context.Context, definition config.Listener, stream string, db Source, rows listener.Source) (l listener.Listener, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its factory panicked: %v", cause)
		}
		if err != nil {
			l, err = nil, definition.Place.Wrap(fmt.Errorf("listener %s: %w", definition.Name, err))
		}
	}()
	l, err = definition.Factory(ctx, listener.Params{
		Name: definition.Name, Group: k.Name, Database: cmp.Or(db.Name(), k.Name), Stream: stream, Dir: k.Dir,
		NoRows: definition.Options.NoSnapshot || !db.CanSnapshot(), Resends: db.Traversed(),
		Decode: definition.DecodeParams, Keys: k.Keys, Source: rows, SourceURL: k.Source, Log: k.Log.With("listener", definition.Name),
	})
	if l == nil && err == nil {
		err = errors.New("its factory returned neither a listener nor an error")
	}
	return l, err
}

// LacksKey reports a listener whose parameters cannot be decrypted. It holds, and the others run.
func LacksKey(err error) bool {
	return errors.Is(err, crypto.ErrWrongKey) || errors.Is(err, crypto.ErrNoKey)
}

// CloseListener closes a listener that wants it.
func CloseListener(l listener.Listener) error {
	if closer, closes := l.(io.Closer); closes {
		return closer.Close()
	}
	return nil
}

// NewView compiles table options, with the node's secret for hashes.
func (k Kit) NewView(rules view.Rules) (v *view.View, err error) {
	var secret []byte
	if rules.NeedSecret() {
		if secret, err = k.Secret(); err != nil {
			return nil, err
		}
	}
	return view.New(rules, secret)
}

// Rehearse makes the source and some listeners once, and runs none of them.
func (k Kit) Rehearse(ctx context.Context, stream string, listeners []config.Listener, shared bool) (Source, error) {
	db, err := NewSource(*k.Group, source.Config{Stream: stream, FullRows: k.Rules().NeedOldRows(), Shared: shared, Log: Quiet})
	if err != nil {
		return db, err
	}
	return db, flow.Each(listeners, func(definition config.Listener) error {
		l, err := k.NewListener(ctx, definition, stream, db, db)
		if err != nil {
			return err
		}
		return CloseListener(l)
	})
}

// SelectedTables checks a source, and returns the selected tables: at least one, if it can list them.
func (k Kit) SelectedTables(ctx context.Context, db Source) ([]event.TableName, error) {
	tables, err := db.Tables(ctx)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil, nil
	case errors.As(err, new(*source.UnknownTableError)):
		return nil, connection.Fatal(err)
	case err == nil && len(tables) == 0:
		return nil, connection.Fatal(k.SourcePlace.Errorf(
			"%s has no table that matches %v: check the database in the URL, the tables' names and the user's privileges", db.DefaultID(), k.Tables()))
	}
	return tables, err
}

// SourceError says whose source has failed, or where an unknown table is named. It leaves nil alone.
func (k Kit) SourceError(err error) error {
	if err == nil {
		return nil
	}
	if unknown, ok := errors.AsType[*source.UnknownTableError](err); ok {
		return k.PlaceOfTable(unknown.Pattern).Wrap(unknown)
	}
	return fmt.Errorf("source of group %s: %w", k.Name, err)
}
