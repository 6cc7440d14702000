package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect/postgres"
)

type session struct {
	*postgres.Conn
	server target.Server
	config target.Config
	// begin holds the statements that begin a transaction.
	begin []string
	// marks is set if transactions leave their trails.
	marks bool
	// advances holds, by sequence, what the transaction still owes.
	advances map[string]advance
	// buffer is for the data of a pipeline's next statement.
	buffer []byte
}

// asReplica switches off foreign-key checks and triggers, for the transaction or the session.
func asReplica(local bool) string {
	return fmt.Sprintf("pg_catalog.set_config('session_replication_role', 'replica', %t)", local)
}

// lz4Query is true where the server has lz4, and nobody has chosen how large values are compressed.
// Its own default, pglz, can take four fifths of the time of writing them.
const lz4Query = `EXISTS (SELECT FROM pg_catalog.pg_settings WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals))`

// inspect learns what the server is, and what this user may do.
func (s *session) inspect(ctx context.Context) error {
	p := s.Pipeline(ctx)
	// Only trying tells whether checks may be switched off: managed services grant that in ways of their own.
	for _, query := range []string{"SELECT pg_catalog.pg_backend_pid(), (" + postgres.IdentityQuery + "), " + lz4Query, emitQuery, "SELECT " + asReplica(true)} {
		p.Send(postgres.Statement{SQL: query})
	}
	results, err := p.Finish()
	checksStayOn := len(results) == 2 && postgres.Code(err) == insufficientPrivilege
	if err != nil && !checksStayOn {
		return err
	}
	backend, emit := results[0].Rows[0], results[1].Rows[0]
	s.Direct = backend[0] == fmt.Sprint(s.ProcessID)
	s.server = target.Server{Engine: event.Postgres, Identity: backend[1], ChecksStayOn: checksStayOn}
	s.begin = []string{"BEGIN ISOLATION LEVEL READ COMMITTED", s.settingsSQL(backend[2] == "t"), "SET CONSTRAINTS ALL DEFERRED"}
	if s.marks = emit[0] == "t"; s.marks || s.config.Trail == nil {
		return nil
	}
	return s.allowUnmarked(ctx, emit[1])
}

func (s *session) settingsSQL(lz4 bool) string {
	calls := []string{"CASE pg_catalog.current_setting('synchronous_commit') WHEN 'off' THEN pg_catalog.set_config('synchronous_commit', 'local', true) END"}
	own := []postgres.Setting{{Name: "lock_timeout", Value: "10s"}, {Name: "jit", Value: "off"}, {Name: "row_security", Value: "off"}}
	if lz4 {
		own = append(own, postgres.Setting{Name: "default_toast_compression", Value: "lz4"})
	}
	for _, setting := range append(postgres.Settings(s.Version), own...) {
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config(%s, %s, true)", quote.Literal(setting.Name), quote.Literal(setting.Value)))
	}
	if !s.server.ChecksStayOn {
		calls = append(calls, asReplica(!s.Direct)) // each change of the role makes the server forget its plans
	}
	return "SELECT " + strings.Join(calls, ", ")
}

func (s *session) exec(ctx context.Context, statements string) error {
	_, err := s.ExecContext(ctx, statements)
	return err
}

func (s *session) Server() target.Server { return s.server }

func (s *session) Begin(ctx context.Context) error {
	_, err := s.beginning(ctx).finish()
	return err
}

// beginning returns a pipeline that begins a transaction.
func (s *session) beginning(ctx context.Context) *pipeline {
	clear(s.advances)
	p := s.pipeline(ctx)
	p.run(s.begin...)
	p.mark(s.config.TrailOf(ctx))
	return p
}

// Commit starts with a statement that fails in a failed transaction, where COMMIT alone would
// roll back and report success.
func (s *session) Commit(ctx context.Context) error {
	return s.exec(ctx, "SELECT;"+s.advancesSQL()+"COMMIT")
}

func (s *session) Rollback(ctx context.Context) error { return s.exec(ctx, "ROLLBACK") }
