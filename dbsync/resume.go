package dbsync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// trustedFor is how long after its last use a connection is taken to be alive without a ping.
// One that broke since then fails its batch, which comes again on a new connection.
const trustedFor = time.Second

// Resume implements listener.CheckpointOwner.
func (s *Synchronizer) Resume(ctx context.Context, claim listener.Claim) (listener.Checkpoint, error) {
	at := listener.Checkpoint{Home: s.db.Address(), Copied: map[event.TableName]event.Position{}, CopyProofs: map[event.Position]string{},
		Views: map[event.TableName]string{}}
	s.stream.claim, s.stream.open, s.stream.replaying = claim, 0, false
	row, err := s.reconnect(ctx)
	if err == nil {
		at.Position, at.Proof, s.stream.stored = row.position, row.proof, row.position
		err = s.loadTables(ctx)
	}
	if err == nil {
		at.Unfinished, err = s.unfinished(ctx)
	}
	if err == nil {
		at.Staged, err = s.staged(ctx)
	}
	if err != nil {
		return at, s.sessions.explain(ctx, err)
	}
	at.UnloggedKeys = s.unloggedKeys()
	for name, t := range s.tables {
		if t.Phase == loading && t.Served && !t.Dropped {
			at.Void = append(at.Void, name)
		}
		if at.InUse = at.InUse || t.Served; t.Phase != loading {
			at.Copied[name], at.CopyProofs[t.Snapshot] = t.Snapshot, t.Proof
			if t.View != "" {
				at.Views[name] = t.View
			}
		}
	}
	return at, nil
}

// reconnect claims the checkpoint on a new connection, and returns it. Whatever an
// earlier connection had in doubt is decided by then, since the claim waits for the row's lock.
func (s *Synchronizer) reconnect(ctx context.Context) (*checkpoint, error) {
	if err := s.sessions.connect(ctx); err != nil {
		return nil, err
	}
	session := s.sessions.main
	exists, err := s.ledger.exists(ctx, session)
	if err != nil {
		return nil, err
	}
	// Merely beginning a transaction changes a SQLite file, or waits for its holder.
	if _, err := s.claimable(ctx, session, exists); err != nil {
		return nil, err
	}
	var row *checkpoint
	err = s.transact(ctx, session, func() (err error) {
		if err = s.takeOver(ctx, session, exists); err == nil {
			row, err = s.ledger.read(ctx, session)
		}
		if err == nil {
			err = s.loadOrigins(ctx, session)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.stream.lastUsed = time.Now()
	return row, nil
}

// claimable returns the checkpoint, or nil if there is none, unless this node must leave it alone.
func (s *Synchronizer) claimable(ctx context.Context, session target.Session, ledgerExists bool) (row *checkpoint, err error) {
	if ledgerExists {
		row, err = s.ledger.read(ctx, session)
	}
	switch claim := s.stream.claim; {
	case err != nil:
		return nil, err
	case row == nil && claim.Home != "" && claim.Home != s.db.Address():
		return nil, connection.Fatal(fmt.Errorf("this data directory was made for another target, %s, and %s has no checkpoint of its stream: "+
			"correct the URL, or use another data directory or listener name", claim.Home, s.db.Address()))
	case row != nil && row.supersedes(claim):
		return nil, connection.Fatal(fmt.Errorf("%w (holder %q; this node has epoch %d): only the cluster's active node may write to the target",
			listener.SupersededError{Epoch: row.epoch}, row.holder, claim.Epoch))
	}
	return row, nil
}

// takeOver ends the earlier holder's sessions and claims the checkpoint. It runs in a transaction,
// which a successor ends: so a node that stalls here cannot turn on that successor when it wakes.
func (s *Synchronizer) takeOver(ctx context.Context, session target.Session, ledgerExists bool) error {
	seen, err := s.claimable(ctx, session, ledgerExists)
	if err != nil {
		return err
	}
	if err := session.EndRivals(ctx); err != nil {
		return classify(s.db, err)
	}
	if !ledgerExists {
		if err := s.ledger.create(ctx, session); err != nil {
			return err
		}
	}
	if err := s.ledger.claim(ctx, session, s.stream.claim, seen); err != nil {
		return err
	}
	// A rival that connected meanwhile may be in MySQL's DDL, which lets go of the row as it starts.
	return classify(s.db, session.EndRivals(ctx))
}

// ensureAlive replaces a closed or half-open connection before it is written to.
func (s *Synchronizer) ensureAlive(ctx context.Context) error {
	if time.Since(s.stream.lastUsed) < trustedFor {
		return nil
	}
	err := s.sessions.main.Ping(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	s.log.Warn("reconnecting to the target", "error", s.sessions.connection.Failed(err))
	return s.rejoin(ctx)
}

// rejoin goes on where the stream stands, on a new connection and with the tables as they are now.
func (s *Synchronizer) rejoin(ctx context.Context) error {
	row, err := s.reconnect(ctx)
	if err != nil {
		return err
	}
	if row.position != s.stream.stored {
		return errors.New("the target's checkpoint moved while it was away")
	}
	if err := s.reloadTables(ctx); err != nil || s.sessions.ofStage {
		return err
	}
	return s.levelCounters(ctx) // a column may have been given a sequence
}
