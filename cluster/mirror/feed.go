package mirror

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/eventqueue"
)

const (
	// updateInterval is about how much an unfenced listener gets again after a crash of the active.
	updateInterval = 200 * time.Millisecond
	// linger gathers a trickle of blocks into one synced write on the standby. Only the release of
	// the source's log waits for it, and no delivery.
	linger = 20 * time.Millisecond
)

// session mirrors over one connection, and says why it has ended.
func (s *Sender) session(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stream, err := s.config.Client.Stream(ctx, s.config.Address, Route)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	f := &feed{Sender: s, queue: s.config.Queue, wire: newWire(stream)}
	if err := f.negotiate(); err != nil {
		return err
	}
	defer f.reader.Close()
	var reading sync.WaitGroup
	reading.Go(func() { end(s.readAcks(f.wire)) })
	end(f.run(ctx))
	reading.Wait()
	return context.Cause(ctx)
}

// feed is the sender's side of a session.
type feed struct {
	*Sender
	queue  *eventqueue.Queue
	wire   wire
	reader *eventqueue.Reader

	// What the standby was last sent.
	state      []byte
	revision   uint64
	sentSerial uint64
	updatedAt  time.Time
	// refill, and the parcels that the standby holds, are for the first update.
	refill *eventqueue.Place
	held   []event.Position
}

// negotiate finds where the standby goes on, and opens the reader there.
func (f *feed) negotiate() error {
	head := f.queue.Head().Position
	if err := send(f.wire, hello{wireVersion, f.config.Offer, head}); err != nil {
		return f.lost(err)
	}
	g, err := receive[greeting](f.wire)
	if err != nil {
		return f.lost(err)
	}
	f.mu.Lock()
	if g.Epoch > f.config.Offer.Epoch {
		f.higherEpoch = g.Epoch
	}
	f.standby = standby{connected: g.Refusal == "", goal: head, goalSet: time.Now(), wroteAt: time.Now()}
	f.mu.Unlock()
	if g.Refusal != "" {
		return fmt.Errorf("the member at %s refuses to be the standby: %s", f.config.Address, g.Refusal)
	}

	delivered, err := f.queue.Delivered()
	if err != nil {
		return err
	}
	own, err := f.queue.PlaceAt(g.End.Position)
	if err != nil {
		return err
	}
	from, wanted := g.End, delivered
	if f.queue.KeepsDelivered() {
		if wanted, err = f.queue.PlaceAt(0); err != nil {
			return err
		}
	}
	if !own.SameHistory(from) || g.Oldest > delivered.Position || from.Position < wanted.Position {
		from, f.refill = wanted, &wanted
	}
	f.state, f.held = from.State, g.Parcels
	f.reader, err = f.queue.ReadAll(from.Position)
	return err
}

func (f *feed) run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	// Parcels may take long, and no write counts as sent meanwhile.
	if err := f.update(); err != nil {
		return err
	}
	for {
		changed := f.queue.Changed()
		writes, atHead, err := f.collect()
		if err != nil {
			return err
		}
		// The record is read after the blocks and sent before them, so that the standby never has
		// blocks that lack a table which it takes to be captured.
		if err := f.update(); err != nil {
			return err
		}
		if err := f.wire.sendWrites(writes); err != nil {
			return f.lost(err)
		}
		wake, wait := f.wake, updateInterval-time.Since(f.updatedAt)
		switch {
		case len(writes) > 0 && !atHead:
			continue
		case len(writes) > 0:
			changed, wake, wait = nil, nil, linger
		case !atHead: // the window is full
			changed = nil
		}
		timer.Reset(wait)
		select {
		case <-changed:
		case <-wake:
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// collect reads as much as the window and one batch allow, and counts it as sent.
func (f *feed) collect() (writes []eventqueue.Write, atHead bool, err error) {
	f.mu.Lock()
	sent, written := f.standby.sent, f.standby.last.Written
	f.mu.Unlock()
	limit := min(written.Bytes+windowBytes, sent.Bytes+batchBytes)
	for !atHead && sent.Bytes < limit && sent.Writes < written.Writes+windowWrites {
		var write eventqueue.Write
		var more bool
		if write.Block, more, err = f.reader.Next(); err != nil {
			return nil, false, err
		}
		if write.State, err = f.reader.State(); err != nil {
			return nil, false, err
		}
		if atHead = !more; more || !bytes.Equal(write.State, f.state) {
			writes, f.state = append(writes, write), write.State
			sent.add(write)
		}
	}
	f.mu.Lock()
	f.standby.sent = sent
	f.mu.Unlock()
	return writes, atHead, nil
}

// update sends the record if it is due.
func (f *feed) update() error {
	f.mu.Lock()
	serial := f.serial
	f.mu.Unlock()
	first, revision := f.updatedAt.IsZero(), f.queue.Revision()
	if revision == f.revision && serial == f.sentSerial && time.Since(f.updatedAt) < updateInterval {
		return nil
	}
	record, delivered, revision, err := f.queue.Progress()
	if err != nil {
		return err
	}
	u := update{Refill: f.refill, Positions: map[string]event.Position{}, Delivered: delivered.Position, Serial: serial}
	for name, cursor := range record.Cursors {
		u.Positions[name] = cursor.Position
	}
	if first || revision != f.revision {
		u.Shared = record.Shared()
	}
	if first {
		u.Parcels = lackedParcels(f.queue, record, f.held)
	}
	f.refill, f.revision, f.sentSerial, f.updatedAt = nil, revision, serial, time.Now()
	if err := send(f.wire, u); err != nil {
		return f.lost(err)
	}
	for _, position := range u.Parcels {
		if err := f.sendParcel(position); err != nil {
			return err
		}
	}
	return nil
}
