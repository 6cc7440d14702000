package verification

import (
	"cmp"
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/parts"
	"github.com/sqlsync-io/sqlsync/source"
)

// sourceLog implements dbsync.SourceLog.
type sourceLog struct {
	group    config.Group
	password string
}

func (l sourceLog) Present(ctx context.Context, stream string, like event.Position) (event.Position, error) {
	db, err := parts.NewSource(l.group, source.Config{Password: l.password, Stream: stream, Log: parts.Quiet})
	if presenter, can := parts.Ability[source.Presenter](db); can {
		return presenter.Present(ctx, like)
	}
	return 0, cmp.Or(err, errors.ErrUnsupported)
}

func (l sourceLog) NothingAfter(ctx context.Context, stream string, applied event.Position, proof string) bool {
	db, _ := parts.NewSource(l.group, source.Config{Password: l.password, Stream: stream, Log: parts.Quiet}) // without one, nothing is certain
	peeker, can := parts.Ability[source.Peeker](db)
	return can && peeker.NothingAfter(ctx, source.Checkpoint{Position: applied, State: dispatch.StateBy(applied, proof)})
}
