package nats

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// Examine implements listener.Examiner. It logs in and looks for the stream, which it does not create.
func (p *publisher) Examine(ctx context.Context, _ []*event.Table) error {
	s, subjects := p.server, p.router.Pattern()
	if p.partitions > 0 {
		subjects += ".*"
	}
	creates := s.wanted != nil
	s.wanted = nil
	if err := s.connect(ctx); err != nil {
		return fmt.Errorf("%w; check params.url, the credentials and the TLS settings", err)
	}
	ctx, cancel := context.WithTimeout(ctx, min(p.timeout, maxConnectTime))
	defer cancel()
	_, err := s.stream.StreamNameBySubject(ctx, subjects)
	switch missing := errors.Is(err, jetstream.ErrStreamNotFound); {
	case err == nil, missing && creates:
		return nil
	case missing:
		return fmt.Errorf("no stream takes %s: add these subjects to one, or set params.create_stream to true", subjects)
	case creates:
		return fmt.Errorf("JetStream does not answer: %w: start nats-server with --jetstream; if this user may only publish, set params.create_stream to false", s.explain(err))
	}
	return finding.Warnf("cannot tell whether a stream takes %s: %w", subjects, s.explain(err))
}
