package dbsync

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Tables that appear on one side of a loop once it runs.

// replicas returns those of the tables that a stream from the target has made on the source while
// this one was running. The target has the originals, which a copy would set back.
func (s *Synchronizer) replicas(ctx context.Context, names []event.TableName) ([]event.TableName, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name event.TableName) bool { return s.tables[name] != nil })
	if len(names) == 0 || s.stream.stored == 0 && len(s.tables) == 0 {
		return nil, nil
	}
	opposites, err := s.opposites(ctx, names...)
	return slices.DeleteFunc(names, func(name event.TableName) bool {
		o := opposites[name]
		return o.record == nil || !o.Created || o.Dropped
	}), err
}

// attachReplicas takes the replicas among a copy's tables as copied, and then ends that copy.
func (s *Synchronizer) attachReplicas(ctx context.Context, c listener.Copy) error {
	var all []event.TableName
	for _, definition := range c.Tables {
		all = append(all, definition.TableName)
	}
	names, err := s.replicas(ctx, all)
	if err == nil && len(names) == 0 && c.NoRows {
		err = s.refuseHeadStart(ctx, all)
	}
	if err != nil || len(names) == 0 {
		return err
	}
	found, err := s.describe(ctx, names)
	if err != nil {
		return err
	}
	return s.thenResume(ctx, func(session target.Session) error {
		for _, definition := range c.Tables {
			name := definition.TableName
			if !slices.Contains(names, name) {
				continue
			}
			if found[name] == nil {
				return fmt.Errorf("table %s is gone from the target, from which the source has it: this ends once the stream from there has followed", name)
			}
			r := record{Definition: definition, Snapshot: c.Snapshot, Proof: c.Proof, Phase: ready, View: c.Views[name], NoRows: c.NoRows}
			r.authorship = echoedNow()
			if err := s.ledger.save(ctx, session, r); err != nil {
				return err
			}
		}
		return nil
	})
}

// refuseHeadStart fails if a table that is new to both sides of a loop would be attached without the
// rows that it has. Some may be from before its capture, and the two sides are meant to be equal.
func (s *Synchronizer) refuseHeadStart(ctx context.Context, names []event.TableName) error {
	if s.stream.stored == 0 && !slices.ContainsFunc(s.tableNames(), func(name event.TableName) bool { return s.tables[name].Served }) {
		return nil // these are the listener's first tables
	}
	if opposites, err := s.opposites(ctx); err != nil || opposites == nil {
		return err
	}
	found, err := s.describe(ctx, names)
	if err != nil {
		return err
	}
	return s.visitSource(ctx, func(source sourceSession) error {
		for _, name := range names {
			if found[name] != nil {
				continue
			}
			if filled, err := hasRows(ctx, source, source.db.Table(name)); err != nil {
				return fmt.Errorf("reading table %s on the source: %w", name, err)
			} else if filled {
				return fmt.Errorf("source table %s is new, and may have rows from before its capture, which the target would lack since the listener takes no copies: "+
					"to copy it, run sqlsync listener resync with --tables %[1]s", name)
			}
		}
		return nil
	})
}
