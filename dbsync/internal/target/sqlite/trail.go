package sqlite

import (
	"context"

	"github.com/sqlsync-io/sqlsync/event"
)

// marksTable is there while a stream captures the file, with a trigger of each such stream.
const marksTable = event.OwnPrefix + "skip"

// beginMarked sets the transaction apart from the application's before it, if the file is captured.
func (s *session) beginMarked(ctx context.Context, trail event.Trail) error {
	if s.trail = (event.Trail{}); trail.IsZero() {
		return nil
	}
	if captured, err := s.hasTable(ctx, marksTable); err != nil || !captured {
		return err
	}
	s.trail = trail
	return s.mark(ctx, "")
}

// mark ends what the streams deliver as one transaction, and gives that a trail or none.
func (s *session) mark(ctx context.Context, mark string) error {
	if s.trail.IsZero() {
		return nil
	}
	_, err := s.ExecContext(ctx, "INSERT INTO "+marksTable+" VALUES (-3, -3, ?); DELETE FROM "+marksTable+" WHERE id = -3", mark)
	return err
}

// Streams knows of none for sure, since a copy of the file has a stream's tables too.
func (*session) Streams(context.Context) ([]string, error) { return nil, nil }
