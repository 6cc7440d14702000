package mysql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/source"
)

// primaryCheckInterval is how soon a demotion is noticed.
const primaryCheckInterval = 500 * time.Millisecond

// runOnPrimary is run that ends when the server is demoted, which its log does not show.
func (s *stream) runOnPrimary(ctx context.Context, sink source.Sink) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.run(ctx, sink) })
	group.Go(func() error { return fmt.Errorf("check that the source is still the primary: %w", s.watchPrimary(ctx)) })
	return group.Wait()
}

func (s *stream) watchPrimary(ctx context.Context) error {
	conn, err := s.connector.server.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // it only reads
	if conn.Identity != s.identity {
		return errors.New("another host has taken its place")
	}
	for err == nil {
		if err = connection.Sleep(ctx, primaryCheckInterval); err == nil {
			err = conn.CheckPrimary(ctx)
		}
	}
	return err
}
