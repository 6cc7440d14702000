package client

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/sqlsync-io/sqlsync/client/wire"
	"github.com/sqlsync-io/sqlsync/event"
)

// RecoveryPointAdapter keeps a named subscription's most recent bookmark away from its process, so
// that another can go on from there. It is asked when the bookmark store has none, and told about
// once a second. It must be safe for concurrent use.
type RecoveryPointAdapter interface {
	Load(ctx context.Context, name string) (b event.Bookmark, found bool, err error)
	Save(ctx context.Context, name string, b event.Bookmark) error
}

// ClusterRecoveryPoints is the default RecoveryPointAdapter. It keeps them with the group's queue,
// through a connected Client.
type ClusterRecoveryPoints struct{ Client *Client }

func (p ClusterRecoveryPoints) call(ctx context.Context, method, name string, body []byte) (wire.Place, error) {
	s := p.Client.current()
	if s == nil {
		return wire.Place{}, errNotConnected
	}
	place, _, err := call[wire.Place](ctx, p.Client, s.member, request{method: method, path: "recovery-points/" + url.PathEscape(name), body: body})
	return place, err
}

// Load implements RecoveryPointAdapter.
func (p ClusterRecoveryPoints) Load(ctx context.Context, name string) (event.Bookmark, bool, error) {
	place, err := p.call(ctx, http.MethodGet, name, nil)
	if errors.Is(err, wire.NoRecoveryPoint) {
		return place.Bookmark, false, nil
	}
	return place.Bookmark, err == nil, err
}

// Save implements RecoveryPointAdapter.
func (p ClusterRecoveryPoints) Save(ctx context.Context, name string, b event.Bookmark) error {
	body, err := json.Marshal(wire.Place{Bookmark: b})
	if err == nil {
		_, err = p.call(ctx, http.MethodPut, name, body)
	}
	return err
}

// Delete frees the place of a subscription that will not return.
func (p ClusterRecoveryPoints) Delete(ctx context.Context, name string) error {
	_, err := p.call(ctx, http.MethodDelete, name, nil)
	return err
}

// SQLRecoveryPoints is a RecoveryPointAdapter in the table sqlsync_recovery_points.
type SQLRecoveryPoints struct {
	db         *sql.DB
	group      string
	load, save string
}

const recoveryPointFormat = 1

// NewSQLRecoveryPoints makes the table unless it is there, and keeps one group's points in it.
func NewSQLRecoveryPoints(ctx context.Context, db *sql.DB, engine event.Engine, group string) (*SQLRecoveryPoints, error) {
	const (
		table  = "sqlsync_recovery_points"
		load   = "SELECT format, bookmark FROM " + table
		insert = "INSERT INTO " + table + " (group_name, name, format, bookmark) VALUES "
	)
	p, nameType := &SQLRecoveryPoints{db: db, group: group}, "varchar(255)"
	switch engine {
	case event.Postgres, event.SQLite:
		p.load = load + " WHERE group_name = $1 AND name = $2"
		p.save = insert + "($1, $2, $3, $4) ON CONFLICT (group_name, name) DO UPDATE SET format = excluded.format, bookmark = excluded.bookmark"
	case event.MySQL, event.MariaDB:
		p.load, nameType = load+" WHERE group_name = ? AND name = ?", "varbinary(255)"
		p.save = insert + "(?, ?, ?, ?) ON DUPLICATE KEY UPDATE format = VALUES(format), bookmark = VALUES(bookmark)"
	default:
		return nil, fmt.Errorf("there is no engine %q: use event.Postgres, MySQL, MariaDB or SQLite", engine)
	}
	_, createErr := db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table+" (group_name "+nameType+" NOT NULL, name "+nameType+
		" NOT NULL, format integer NOT NULL, bookmark text NOT NULL, PRIMARY KEY (group_name, name))")
	// The user may lack the right to create a table that is there.
	if _, _, err := p.Load(ctx, ""); err != nil {
		return nil, fmt.Errorf("cannot use the table %s: %w", table, errors.Join(createErr, err))
	}
	return p, nil
}

// Load implements RecoveryPointAdapter.
func (p *SQLRecoveryPoints) Load(ctx context.Context, name string) (b event.Bookmark, found bool, err error) {
	var format int
	var text string
	switch err = p.db.QueryRowContext(ctx, p.load, p.group, name).Scan(&format, &text); {
	case errors.Is(err, sql.ErrNoRows):
		return b, false, nil
	case err != nil:
		return b, false, err
	case format != recoveryPointFormat:
		return b, false, badBookmark(fmt.Errorf("recovery point %q has format %d: use the version of the client that wrote it", name, format))
	}
	if b, err = event.ParseBookmark(text); err != nil {
		return b, false, badBookmark(err)
	}
	return b, true, nil
}

// Save implements RecoveryPointAdapter.
func (p *SQLRecoveryPoints) Save(ctx context.Context, name string, b event.Bookmark) error {
	_, err := p.db.ExecContext(ctx, p.save, p.group, name, recoveryPointFormat, b.String())
	return err
}
