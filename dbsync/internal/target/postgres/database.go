// Package postgres writes to PostgreSQL. Only on a direct connection does it keep state in a server's
// session beyond a transaction, so it works through a transaction pooler.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

var quote = postgres.Quoter

type database struct {
	dialect.Quoter
	server *postgres.Server
	// label starts the application name of all this owner's sessions.
	label  string
	config target.Config
}

// New returns the target at a postgres:// URL.
func New(config target.Config) (target.Database, error) {
	server, err := postgres.Parse(config.URL, config.Password)
	if err != nil {
		return nil, err
	}
	return &database{Quoter: quote, server: server, label: "sqlsync writer " + config.Owner, config: config}, nil
}

func (d *database) Address() string { return d.server.Address() }

func (*database) Writers() int { return 4 }

func (*database) Place(source event.TableName) event.TableName {
	return event.TableName{Schema: cmp.Or(source.Schema, "public"), Name: source.Name}
}

func (d *database) Connect(ctx context.Context) (target.Session, error) {
	conn, err := d.server.Connect(ctx, d.label)
	if err != nil {
		return nil, err
	}
	s := &session{Conn: conn, config: d.config, advances: map[string]advance{}}
	if err := s.inspect(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if s.Direct {
		return directSession{s}, nil
	}
	return s, nil
}

const (
	uniqueViolation       = "23505"
	insufficientPrivilege = "42501"
	undefinedFunction     = "42883"
	undefinedObject       = "42704"
)

func (*database) Classify(err error) target.Failure {
	if errors.Is(err, errUnlogged) {
		return target.Refused
	}
	code := postgres.Code(err)
	if code == "" || strings.HasPrefix(code, "57P") { // the server is going down, or ended the session
		return target.Lost
	}
	switch class := code[:2]; {
	case code == uniqueViolation:
		return target.Duplicate
	case class == "08":
		return target.Lost
	// Cardinality, data, constraints, a trigger's refusal, and limits such as an index row's size.
	case class == "21", class == "22", class == "23", class == "27", class == "P0", class == "54":
		return target.BadData
	case code == undefinedFunction, code == undefinedObject: // as in an index on a missing function
		return target.BadData
	}
	return target.Refused
}
