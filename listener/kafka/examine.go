package kafka

import (
	"context"
	"fmt"

	"github.com/sqlsync-io/sqlsync/event"
)

// Examine implements listener.Examiner. It logs in, and names no topic, which could create it.
func (p *producer) Examine(ctx context.Context, _ []*event.Table) error {
	if err := p.connect(ctx); err != nil {
		return fmt.Errorf("%w; check params.brokers, the credentials and the TLS settings", err)
	}
	return nil
}
