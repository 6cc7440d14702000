package dbsync

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/listener"
)

const (
	// identityLasts is how long the source's identity is used before it is read again, beside the stream.
	identityLasts   = time.Minute
	identityTimeout = 15 * time.Second
	// maxHomes bounds the target's past identities that are remembered.
	maxHomes = 16
)

// origins is what a listener knows of where changes come from. It is stored with the checkpoint,
// because a database's identity changes with a restart or a failover. All names are event.HopName's.
type origins struct {
	// Source is the source's identity, as last read.
	Source string `json:"source,omitempty"`
	// Homes are the identities that the target has had, the latest last.
	Homes []string `json:"homes,omitempty"`
	// Outgoing are the streams that have the target as their source.
	Outgoing []string `json:"outgoing,omitempty"`
	// Upstream are the hops by which changes that were not the target's own have reached the source.
	Upstream []event.Hop `json:"upstream,omitempty"`
}

// leftTarget reports whether a hop was from the target.
func (o *origins) leftTarget(hop event.Hop) bool {
	return slices.Contains(o.Outgoing, hop.Stream) || slices.Contains(o.Homes, hop.Source)
}

// compass keeps a listener's origins, and makes the trails of its writes.
type compass struct {
	stream string
	source listener.Source
	// visit is for visitSource.
	visit target.Config

	mu sync.Mutex
	origins
	// saved is origins as the target has it.
	saved string
	// read is when the source was last asked for its identity.
	read    time.Time
	reading sync.WaitGroup
	// stop ends the reading that is under way.
	stop context.CancelFunc
}

func (c *compass) orient(params listener.Params) {
	c.stream, c.source = event.HopName(cmp.Or(params.Stream, rand.Text())), params.Source
	c.visit = target.Config{URL: params.SourceURL, Dir: params.Dir, Owner: digest(params.Stream + " reads")[:16]}
}

type trailKey struct{}

// trail is target.Config.Trail. What is not of the stream, such as a copy, restates rows that may
// have come by any way. Any goroutine may call it.
func (c *compass) trail(ctx context.Context) event.Trail {
	if trail, given := ctx.Value(trailKey{}).(event.Trail); given {
		return trail
	}
	own := c.hop(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return event.NewTrail(append(slices.Clone(c.Upstream), own)...)
}

// hop returns this stream's. It waits for the source only the first time.
func (c *compass) hop(ctx context.Context) event.Hop {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.source == nil || time.Since(c.read) < identityLasts:
	case c.read.IsZero():
		c.keep(c.identity(ctx))
	default:
		c.read = time.Now()
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		c.reading.Go(func() {
			identity := c.identity(ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.keep(identity)
		})
	}
	if c.Source == "" {
		return event.Hop{Stream: c.stream, Source: c.stream}
	}
	return event.Hop{Stream: c.stream, Source: c.Source}
}

// identity returns "" for a source that is down, or has none.
func (c *compass) identity(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, identityTimeout)
	defer cancel()
	identity, _ := c.source.Identity(ctx) // the queue drains without the source
	return identity
}

func (c *compass) keep(identity string) {
	if c.read = time.Now(); identity != "" {
		c.Source = event.HopName(identity)
	}
}

func (c *compass) close() {
	if c.stop != nil {
		c.stop()
	}
	c.reading.Wait()
}

// loadOrigins follows each claim of the checkpoint.
func (s *Synchronizer) loadOrigins(ctx context.Context, session target.Session) error {
	var stored origins
	var text string
	if err := session.QueryRowContext(ctx, "SELECT COALESCE(origins, '{}') FROM "+s.ledger.checkpoints()+s.ledger.mine()).Scan(&text); err != nil {
		return classify(s.db, err)
	}
	if json.Unmarshal([]byte(text), &stored) != nil {
		return fmt.Errorf("a row of %s on the target is damaged: set its column origins to NULL", checkpointsTable)
	}
	home := event.HopName(session.Server().Identity)
	stored.Homes = append(slices.DeleteFunc(stored.Homes, func(h string) bool { return h == home }), home)
	stored.Homes = stored.Homes[max(0, len(stored.Homes)-maxHomes):]
	c := &s.compass
	c.mu.Lock()
	if c.Source != "" {
		stored.Source = c.Source
	}
	c.origins, c.saved = stored, text
	c.mu.Unlock()
	if err := s.findOutgoing(ctx, session); err != nil {
		return err
	}
	if err := s.findUpstream(ctx, session); err != nil {
		return err
	}
	return s.saveOrigins(ctx, session)
}

// findUpstream learns what the stream's other writers to this target know, for one that only copies or repairs.
func (s *Synchronizer) findUpstream(ctx context.Context, session target.Session) error {
	return classify(s.db, dialect.EachRow(ctx, session, func(rows *sql.Rows) error {
		var text []byte
		var theirs origins
		err := rows.Scan(&text)
		if json.Unmarshal(text, &theirs) == nil {
			s.compass.noteUpstream(theirs.Upstream)
		}
		return err
	}, "SELECT origins FROM "+s.ledger.checkpoints()+" WHERE stream = "+s.db.Literal(s.ledger.stream)))
}

func (s *Synchronizer) findOutgoing(ctx context.Context, session target.Session) error {
	streams, err := session.Streams(ctx)
	c := &s.compass
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stream := range streams {
		c.noteOutgoing(event.HopName(stream))
	}
	return classify(s.db, err)
}

func (o *origins) noteOutgoing(stream string) {
	if !slices.Contains(o.Outgoing, stream) {
		o.Outgoing = append(o.Outgoing, stream)
	}
}

func (s *Synchronizer) saveOrigins(ctx context.Context, session target.Session) error {
	c := &s.compass
	c.mu.Lock()
	text, err := json.Marshal(c.origins)
	unchanged := string(text) == c.saved
	c.mu.Unlock()
	if err != nil || unchanged {
		return err
	}
	if err = fenced(s.ledger.exec(ctx, session, "UPDATE "+s.ledger.checkpoints()+" SET origins = "+s.db.Literal(string(text))+s.ledger.held())); err == nil {
		c.mu.Lock()
		c.saved = string(text)
		c.mu.Unlock()
	}
	return err
}

// returns reports whether a transaction has been in the target, or has passed this stream before.
func (s *Synchronizer) returns(ctx context.Context, trail event.Trail) (bool, error) {
	c, hops := &s.compass, trail.Hops()
	judge := func() (returns, sure bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		sure = true
		for _, hop := range hops {
			if c.leftTarget(hop) {
				c.noteOutgoing(hop.Stream)
				return true, true
			} else if hop.Stream == c.stream {
				return true, true
			}
			sure = sure && slices.ContainsFunc(c.Upstream, func(known event.Hop) bool { return known.Stream == hop.Stream })
		}
		return false, sure
	}
	returns, sure := judge()
	if !sure {
		if err := s.findOutgoing(ctx, s.sessions.main); err != nil {
			return false, err
		}
		if returns, _ = judge(); !returns {
			c.noteUpstream(hops)
		}
	}
	if !returns && len(hops) == event.MaxHops {
		return false, errors.New("a change has passed through too many databases: shorten the chain of streams")
	}
	return returns, nil
}

func (c *compass) noteUpstream(hops []event.Hop) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, hop := range hops {
		c.Upstream = append(slices.DeleteFunc(c.Upstream, func(known event.Hop) bool { return known.Stream == hop.Stream }), hop)
	}
	// Half of a trail is left for the streams after this one.
	c.Upstream = c.Upstream[max(0, len(c.Upstream)-event.MaxHops/2):]
}
