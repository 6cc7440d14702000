// Package verification compares the targets of a configuration's DBSynchronizers with their sources.
// It leaves the data directory alone, so it runs beside a node or without one.
package verification

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/listener"
	"github.com/sqlsync-io/sqlsync/source"
)

// Request says what to compare, and how.
type Request struct {
	dbsync.VerifyOptions
	// Group and Listener, if set, choose among the DBSynchronizers, and Tables among their tables.
	Group, Listener string
	Tables          event.Selection
	Log             *slog.Logger
}

// Result is the outcome for one DBSynchronizer.
type Result struct {
	Group    string                `json:"group"`
	Listener string                `json:"listener"`
	Tables   []*dbsync.TableReport `json:"tables"`
	// Error says why no table could be compared.
	Error string `json:"error,omitempty"`
}

// Equal reports whether all tables were compared, and are equal now.
func (v Result) Equal() bool {
	return v.Error == "" && !slices.ContainsFunc(v.Tables, func(t *dbsync.TableReport) bool {
		return t.State != dbsync.Equal && t.State != dbsync.Repaired
	})
}

// Run fails only for a mistake in what is asked. Other failures are in the results.
func (v Request) Run(ctx context.Context, cfg *config.Config) (results []Result, err error) {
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
		result := Result{Group: c.Name, Listener: c.listener.Name, Tables: []*dbsync.TableReport{}}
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

func (v Request) tablesOf(ctx context.Context, g config.Group, l config.Listener) ([]event.TableName, error) {
	if g.Connector != nil {
		return nil, fmt.Errorf("a source of the type %s cannot be verified: choose another group with --group", g.Connector.Type)
	}
	db, err := parts.NewSource(g, source.Config{Stream: datadir.NewStreamID(), Tables: l.Tables, CopyOnly: true, Log: parts.Quiet})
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

func (v Request) verify(ctx context.Context, cfg *config.Config, g config.Group, l config.Listener, tables []event.TableName, result *Result) (err error) {
	kit := parts.Kit{Group: &g, Secret: func() ([]byte, error) { return parts.MaskSecret(cfg, datadir.At(cfg.Node.DataDir).ExistingMaskSecret) }}
	shown, err := kit.NewView(l.Rules)
	if err != nil {
		return err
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
	return errors.Join(err, parts.CloseListener(trial))
}
