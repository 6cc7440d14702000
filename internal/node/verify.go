package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/view"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

// Verification compares the targets of a configuration's DBSynchronizers with their sources. It
// leaves the data directory alone, so it runs beside a node or without one.
type Verification struct {
	dbsync.VerifyOptions
	// Group and Listener, if set, choose among the DBSynchronizers, and Tables among their tables.
	Group, Listener string
	Tables          event.Selection
	Log             *slog.Logger
}

// Verified is the result for one DBSynchronizer.
type Verified struct {
	Group    string                `json:"group"`
	Listener string                `json:"listener"`
	Tables   []*dbsync.TableReport `json:"tables"`
	// Error says why no table could be compared.
	Error string `json:"error,omitempty"`
}

// Equal reports whether all tables were compared, and are equal now.
func (v Verified) Equal() bool {
	return v.Error == "" && !slices.ContainsFunc(v.Tables, func(t *dbsync.TableReport) bool {
		return t.State != dbsync.Equal && t.State != dbsync.Repaired
	})
}

// Run fails only for a mistake in what is asked. Other failures are in the results.
func (v Verification) Run(ctx context.Context, cfg *config.Config) (results []Verified, err error) {
	type choice struct {
		config.Group
		listener config.Listener
		tables   []event.TableName
		err      error
	}
	var chosen []choice
	var all []event.TableName
	listed := true
	for _, g := range cfg.Groups {
		for _, l := range g.Listeners {
			if l.Type != "dbsync" || v.Group != "" && g.Name != v.Group || v.Listener != "" && l.Name != v.Listener {
				continue
			}
			c := choice{Group: g, listener: l}
			if c.tables, c.err = v.tablesOf(ctx, g, l); errors.As(c.err, new(*config.Error)) {
				return nil, c.err
			}
			all, listed = append(all, c.tables...), listed && c.err == nil
			if c.err != nil || len(c.tables) > 0 {
				chosen = append(chosen, c)
			}
		}
	}
	for _, pattern := range v.Tables {
		if listed && !slices.ContainsFunc(all, pattern.Matches) {
			return nil, config.Place{}.Errorf("--tables: no table that a dbsync listener has matches %s", pattern)
		}
	}
	if len(chosen) == 0 {
		return nil, config.Place{}.Errorf("there is nothing to verify: no listener of the type dbsync is chosen, or none has a table")
	}
	for _, c := range chosen {
		result := Verified{Group: c.Name, Listener: c.listener.Name, Tables: []*dbsync.TableReport{}}
		if c.err == nil {
			c.err = v.verify(ctx, cfg, c.Group, c.listener, c.tables, &result)
		}
		if ctx.Err() != nil || errors.As(c.err, new(*config.Error)) {
			return nil, c.err
		} else if c.err != nil {
			result.Error = c.err.Error()
		}
		results = append(results, result)
	}
	return results, nil
}

func (v Verification) tablesOf(ctx context.Context, g config.Group, l config.Listener) ([]event.TableName, error) {
	if g.Connector != nil {
		return nil, fmt.Errorf("a source of the type %s cannot be verified: choose another group with --group", g.Connector.Type)
	}
	db, err := newSource(g, source.Config{Stream: newStreamID(), Tables: l.Tables, CopyOnly: true, Log: quiet})
	if err != nil {
		return nil, err
	}
	tables, err := db.Tables(ctx)
	if unknown, is := errors.AsType[*source.UnknownTableError](err); is {
		return nil, l.Place.Wrap(unknown)
	} else if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return slices.DeleteFunc(tables, func(t event.TableName) bool { return v.Tables != nil && !v.Tables.Matches(t) }), nil
}

func (v Verification) verify(ctx context.Context, cfg *config.Config, g config.Group, l config.Listener, tables []event.TableName, result *Verified) (err error) {
	var secret []byte
	if l.Rules.NeedSecret() {
		if secret, err = existingMaskSecret(cfg); err != nil {
			return err
		}
	}
	shown, err := view.New(l.Rules, secret)
	if err != nil {
		return l.Place.Wrap(err)
	}
	params := listener.Params{Name: l.Name, Group: g.Name, Dir: g.Dir, Decode: l.DecodeParams, Keys: g.Keys, Log: v.Log}
	trial, err := l.Factory(ctx, params)
	if err != nil {
		return l.Place.Wrap(fmt.Errorf("listener %s: %w", l.Name, err))
	}
	reports, err := dbsync.Verification{
		VerifyOptions: v.VerifyOptions, Params: params, SourceURL: g.Source, Tables: tables, View: shown, Log: sourceLog{group: g},
		LogOf: func(url, password string) dbsync.SourceLog {
			engine, _ := dialect.EngineOf(url) // the listener has accepted it
			return sourceLog{config.Group{Source: url, Engine: engine, Dir: g.Dir}, password}
		},
	}.Run(ctx)
	result.Tables = append(result.Tables, reports...)
	return errors.Join(err, closeListener(trial))
}

// sourceLog implements dbsync.SourceLog.
type sourceLog struct {
	group    config.Group
	password string
}

func (l sourceLog) Present(ctx context.Context, stream string, like event.Position) (event.Position, error) {
	db, err := newSource(l.group, source.Config{Password: l.password, Stream: stream, Log: quiet})
	if presenter, can := ability[source.Presenter](db); can {
		return presenter.Present(ctx, like)
	}
	return 0, cmp.Or(err, errors.ErrUnsupported)
}

func (l sourceLog) NothingAfter(ctx context.Context, stream string, applied event.Position, proof string) bool {
	db, _ := newSource(l.group, source.Config{Password: l.password, Stream: stream, Log: quiet}) // without one, nothing is certain
	peeker, can := ability[source.Peeker](db)
	return can && peeker.NothingAfter(ctx, source.Checkpoint{Position: applied, State: dispatch.StateBy(applied, proof)})
}

// existingMaskSecret returns what a node of this configuration keys its hashes with, and makes none.
func existingMaskSecret(cfg *config.Config) ([]byte, error) {
	if cfg.Cluster != nil {
		keys, err := cfg.Cluster.Keyring()
		if err != nil {
			return nil, err
		}
		return keys.MaskSecret(), nil
	} else if cfg.Keys != nil {
		return cfg.Keys.MaskSecret(), nil
	}
	path := filepath.Join(cfg.Node.DataDir, maskFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("hashed columns need the node's key for masks, and there is no %s: run verify where the node runs, or give its key", path)
	}
	return (&dataDir{path: cfg.Node.DataDir}).maskSecret()
}
