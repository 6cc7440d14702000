package dispatch

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

// A listener may have changes that it did not get from this queue: from another node's, or from a
// snapshot. If the source has lost them in a failover, their positions now name other changes,
// which must not be skipped. So each such position is proved once the queue has come that far.
// A proof before then would not do, since the failover can follow it.

const proofVersion = "1"

// askAfter is how long the queue may stay behind a listener before the source is asked why.
const askAfter = time.Second

// proofOf is empty for a source whose checkpoints have no state.
func proofOf(position event.Position, state []byte) string {
	if len(state) == 0 {
		return ""
	}
	return proofVersion + " " + strconv.FormatUint(uint64(position), 10) + " " + base64.StdEncoding.EncodeToString(state)
}

func parseProof(proof string) (eventqueue.Checkpoint, error) {
	if fields := strings.Split(proof, " "); len(fields) == 3 && fields[0] == proofVersion {
		position, positionErr := strconv.ParseUint(fields[1], 10, 64)
		state, stateErr := base64.StdEncoding.DecodeString(fields[2])
		if errors.Join(positionErr, stateErr) == nil {
			return eventqueue.Checkpoint{Position: event.Position(position), State: state}, nil
		}
	}
	return eventqueue.Checkpoint{}, connection.Fatal(fmt.Errorf("the listener's checkpoint holds the proof %.40q, which this sqlsync cannot read: "+
		"run the version that wrote it, or copy again with a new data directory", proof))
}

// StateBy returns the source's state in a proof, unless that is of a later position.
func StateBy(position event.Position, proof string) []byte {
	if checkpoint, err := parseProof(proof); err == nil && checkpoint.Position <= position {
		return checkpoint.State
	}
	return nil
}

// proveStart returns once the place from which the listener goes on is proved. It leaves the
// snapshots that lie further on for later, so that the other tables need not wait for them.
func (f *follower) proveStart(ctx context.Context, at place) error {
	f.proof = at.proof()
	if err := f.doubt(f.proof); err != nil {
		return err
	}
	if err := f.awaitProved(ctx); err != nil {
		return err
	}
	for snapshot, proof := range at.CopyProofs {
		if snapshot > f.reached {
			if err := f.doubt(proof); err != nil {
				return err
			}
		}
	}
	slices.SortFunc(f.unproven, func(a, b eventqueue.Checkpoint) int { return cmp.Compare(a.Position, b.Position) })
	return nil
}

func (f *follower) doubt(proof string) error {
	if proof == "" || f.Prove == nil {
		return nil
	}
	checkpoint, err := parseProof(proof)
	f.unproven = append(f.unproven, checkpoint)
	return err
}

// awaitProved waits for the queue to pass all that is unproven.
func (f *follower) awaitProved(ctx context.Context) error {
	ask := time.NewTicker(askAfter)
	defer ask.Stop()
	for {
		changed := f.Queue.Changed()
		if err := f.provePassed(ctx); err != nil || len(f.unproven) == 0 {
			return err
		}
		// The queue need not keep what lies before the listener, but Wait must not return yet.
		f.progress.update(func(s *standing) { s.covers = nil })
		f.acknowledge()
		if err := f.moveCursor(); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-ask.C:
			if err := f.proveAhead(ctx); err != nil {
				return err
			}
			ask.Reset(heartbeat)
		}
	}
}

// provePassed proves what the queue has reached.
func (f *follower) provePassed(ctx context.Context) error {
	for len(f.unproven) > 0 && f.unproven[0].Position <= f.Queue.Head().Position {
		queued, err := firstFrom(f.Queue, f.unproven[0].Position)
		if err != nil {
			return err
		}
		if err := f.prove(ctx, f.unproven[0], queued); err != nil {
			return err
		}
		f.unproven = f.unproven[1:]
	}
	return nil
}

// proveAhead looks for a refutation of what the queue has not reached, and on a quiet source never
// might. That the source is away is for capture to report.
func (f *follower) proveAhead(ctx context.Context) error {
	head := f.Queue.End().Checkpoint
	if len(f.unproven) == 0 || head.Position == 0 {
		return nil
	}
	if err := f.prove(ctx, f.unproven[0], head); connection.IsFatal(err) {
		return err
	}
	return nil
}

func (f *follower) prove(ctx context.Context, other, queued eventqueue.Checkpoint) error {
	switch err := f.Prove(ctx, other, queued); {
	case connection.IsFatal(err):
		return fmt.Errorf("the listener has changes that the source has lost: %w", err)
	case err != nil:
		return fmt.Errorf("asking the source whether it still has the changes that the listener has: %w", err)
	}
	return nil
}

// firstFrom returns the queue's first checkpoint at or past a position that it has reached. The
// nearer the two are, the likelier that no failover lies between, and the source is not needed.
func firstFrom(queue *eventqueue.Queue, position event.Position) (eventqueue.Checkpoint, error) {
	if place, err := queue.PlaceAt(position); err != nil || place.Position >= position {
		return place.Checkpoint, err
	}
	reader, err := queue.Read(position)
	if err != nil {
		return eventqueue.Checkpoint{}, err
	}
	defer reader.Close()
	for {
		block, ok, err := reader.Next()
		if err != nil || !ok {
			return queue.End().Checkpoint, err
		}
		if !block.Continues() {
			state, err := reader.State()
			return eventqueue.Checkpoint{Position: block.Through(), State: state}, err
		}
	}
}
