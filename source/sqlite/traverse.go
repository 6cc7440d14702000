package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
	"github.com/sqlsync-io/sqlsync/source"
)

const (
	// The wait between polls is a share of the time since the last change, within these bounds.
	shortestWait = 2 * time.Millisecond
	longestWait  = 50 * time.Millisecond
	waitShare    = 50

	// markEvery spaces the markers of a shared stream, each of which takes the write lock.
	markEvery      = 100 * time.Millisecond
	fileCheckEvery = time.Second
	// rowOverhead is about what a row of the change table takes beside its values.
	rowOverhead = 24
)

// poller is one run of Traverse.
type poller struct {
	*Connector
	sink    source.Sink
	decoder *decoder

	oldest       int64 // the first row of the change table
	rowBytes     int64
	lastChange   time.Time
	nextRelease  time.Time
	nextFileLook time.Time
	// unmarked is set while changes of a shared stream wait for a marker.
	unmarked bool
	nextMark time.Time
}

// Traverse implements source.Connector. It goes on from where Init has proved the history.
func (c *Connector) Traverse(ctx context.Context, _ source.Checkpoint, sink source.Sink) error {
	p := &poller{Connector: c, sink: sink, decoder: newDecoder(c, sink), lastChange: time.Now()}
	versions, err := c.conn.PrepareContext(ctx, "PRAGMA data_version")
	if err != nil {
		return err
	}
	defer func() { _ = versions.Close() }() // Destroy closes the connection in any case
	if p.oldest, err = c.oldest(ctx, c.conn); err != nil {
		return err
	}
	brief, timer := context.WithoutCancel(ctx), time.NewTimer(longestWait)
	defer timer.Stop()
	for seen := int64(-1); ; {
		var version int64
		if err := versions.QueryRowContext(brief).Scan(&version); err != nil {
			return err
		}
		if version != seen || p.markIsDue() {
			if err := p.poll(ctx); err != nil {
				return err
			}
			seen = version
		}
		if err := p.tend(ctx); err != nil {
			return err
		}
		timer.Reset(min(max(time.Since(p.lastChange)/waitShare, shortestWait), longestWait))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.wake:
		case <-timer.C:
		}
	}
}

// poll sends all that is committed, or in a shared stream all that it can mark.
func (p *poller) poll(ctx context.Context) error {
	err := p.sendEnded(ctx)
	if err == nil && p.markIsDue() {
		if err = p.mark(ctx); err == nil {
			err = p.sendEnded(ctx)
		}
	}
	if err != nil {
		return err
	}
	return p.sink.Flush()
}

// sendEnded sends event transactions. The change table does not show where the source's
// transactions end, but a marker is such a place. So is the end of what one read sees, which
// another node would not find again.
func (p *poller) sendEnded(ctx context.Context) error {
	return p.readVerified(ctx, p.conn, func(version int64) error {
		from := p.reached.Load()
		if err := p.proveHistory(ctx, p.conn, from); err != nil {
			return err
		}
		for {
			end, marked, err := p.nextMarker(ctx, p.conn, from.Seq)
			p.unmarked = p.config.Shared && !marked && end != from.Seq
			if err != nil || end == from.Seq || p.unmarked {
				return err
			}
			if err := p.decoder.begin(ctx, from.Seq, version); err != nil {
				return err
			}
			if from, err = p.send(ctx, from.Seq, end); err == nil && p.decoder.renamed {
				err = p.announceRenames(end)
			}
			if err != nil {
				return err
			}
		}
	})
}

func (p *poller) markIsDue() bool { return p.unmarked && !time.Now().Before(p.nextMark) }

// mark adds a marker, unless the application keeps the lock, or has changed the schema: the report
// of that must come before the marker.
func (p *poller) mark(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := writing(ctx, p.conn, markEvery, func() error {
		if err := expectSchema(ctx, p.conn, p.verified.Load()); err != nil {
			return err
		}
		_, err := p.note(ctx, p.conn, opMarker)
		return err
	})
	if sqlite.IsBusy(err) || errors.Is(err, errSchemaMoved) {
		return nil
	}
	p.nextMark = time.Now().Add(markEvery)
	return err
}

// send makes one event transaction of the changes in (after, through].
func (p *poller) send(ctx context.Context, after, through int64) (*anchor, error) {
	to, err := p.anchorAt(ctx, p.conn, through)
	if err != nil {
		return nil, err
	}
	txn := to.transaction()
	if txn.Trail, err = p.trailAt(ctx, through); err != nil {
		return nil, err
	}
	p.estimate(through)
	p.sink.Begin(txn)
	var size int64
	err = p.eachEntry(ctx, p.conn, after, through, p.decoder.widest, func(e *entry) error {
		size += int64(len(e.values))
		return p.decoder.take(ctx, e)
	})
	if err != nil {
		return nil, err
	}
	p.rowBytes, p.lastChange = size/(through-after), time.Now()
	p.estimate(through)
	p.reached.Store(to)
	return to, p.sink.Commit(to.checkpoint().State)
}

func (p *poller) estimate(head int64) {
	p.retained.Store((head - p.oldest) * (p.rowBytes + rowOverhead))
}

// tend does what is due between polls.
func (p *poller) tend(ctx context.Context) error {
	if time.Now().After(p.nextFileLook) {
		p.nextFileLook = time.Now().Add(fileCheckEvery)
		if err := p.conn.CheckFile(); err != nil {
			return err
		}
	}
	return p.releaseIfDue(ctx)
}
