// Package mysql writes to MySQL and MariaDB.
package mysql

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

type database struct {
	dialect.Quoter
	server *mysql.Server
	config target.Config
}

// New returns the target that a mysql:// or mariadb:// URL names.
func New(config target.Config) (target.Database, error) {
	server, err := mysql.Parse(config.URL, config.Password)
	if err != nil {
		return nil, err
	}
	return &database{mysql.Quoter, server, config}, nil
}

func (d *database) Address() string { return d.server.Address() }

func (*database) Writers() int { return 4 }

func (*database) Place(source event.TableName) event.TableName {
	return event.TableName{Name: source.Name}
}

func (d *database) Connect(ctx context.Context) (target.Session, error) {
	conn, err := d.server.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{sender: sender{Conn: conn, filling: new(request)}, config: d.config}
	if err := s.prepare(ctx, d.config.Owner); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}
