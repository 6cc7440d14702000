package postgres

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// sendAt is how much a pipeline gathers before it writes to the socket.
	sendAt = 32 << 10
	// preparedText bounds the text of a connection's prepared statements, and so their memory on the server.
	preparedText = 512 << 10
)

// Statement is one SQL statement, with its parameters in binary form.
type Statement struct {
	SQL        string
	Parameters [][]byte
	// Recurs has it prepared once for all its runs, if the connection is direct.
	Recurs bool
	// Input appends some of the data of a COPY FROM STDIN, and says whether there is more.
	Input func(to []byte) ([]byte, bool)
}

// Result is a statement's answer.
type Result struct {
	// Count is how many rows it wrote or returned.
	Count int
	// Rows hold values as text, and NULL as "".
	Rows [][]string
}

// prepared holds the names of a connection's prepared statements, by their text.
type prepared struct {
	names       map[string]string
	made, bytes int
}

// Pipeline sends statements without waiting for their answers. After one has failed, the server
// skips the rest. It borrows the socket, so the connection has no other use until Finish.
type Pipeline struct {
	conn    *Conn
	ctx     context.Context
	release func() bool
	out     []byte
	// parses holds the text of each statement that was sent to be parsed, or "" if it has no name.
	parses  []string
	sendErr error
	// over is set once it is of no use to send more.
	over atomic.Bool
	read chan answers
}

type answers struct {
	results []Result
	parsed  int
	// refusal is the server's error, and broken the socket's.
	refusal, broken error
}

// Pipeline starts a pipeline. If the context ends, it is cancelled and the connection is closed.
func (c *Conn) Pipeline(ctx context.Context) *Pipeline {
	p := &Pipeline{conn: c, ctx: ctx, out: c.spare[:0], read: make(chan answers, 1)}
	p.release = context.AfterFunc(ctx, func() { _ = c.interrupt() })
	// The server stops reading while its answers and notices are not read.
	go func() { p.read <- p.receive() }()
	return p
}

// Failed reports whether a failure is known already.
func (p *Pipeline) Failed() bool { return p.over.Load() }

// Send adds a statement, and does not keep its buffers. It waits only while the socket is full.
func (p *Pipeline) Send(s Statement) {
	if p.Failed() {
		return
	}
	name := p.parse(s)
	p.add(&pgproto3.Bind{PreparedStatement: name, ParameterFormatCodes: []int16{pgproto3.BinaryFormat}, Parameters: s.Parameters})
	p.add(&pgproto3.Execute{})
	if s.Input != nil {
		p.sendInput(s.Input)
	}
	p.flush(sendAt)
}

// parse returns the name under which the server will know the statement.
func (p *Pipeline) parse(s Statement) string {
	known := &p.conn.prepared
	name, kept := known.names[s.SQL], ""
	if name != "" && s.Recurs {
		return name
	}
	if name = ""; s.Recurs && p.conn.Direct && known.bytes+len(s.SQL) <= preparedText {
		known.made, known.bytes = known.made+1, known.bytes+len(s.SQL)
		name, kept = "sqlsync_"+strconv.Itoa(known.made), s.SQL
		known.names[kept] = name
	}
	p.parses = append(p.parses, kept)
	p.add(&pgproto3.Parse{Name: name, Query: s.SQL})
	return name
}

func (p *Pipeline) add(message pgproto3.FrontendMessage) {
	if out, err := message.Encode(p.out); err != nil {
		p.abort(err)
	} else {
		p.out = out
	}
}

func (p *Pipeline) flush(least int) {
	if len(p.out) < least {
		return
	}
	if _, err := p.conn.socket.Write(p.out); err != nil {
		p.abort(err)
	}
	p.out = p.out[:0]
}

func (p *Pipeline) abort(err error) {
	p.sendErr = cmp.Or(p.sendErr, err)
	p.over.Store(true)
	_ = p.conn.socket.Close() // ends the reading
}

func (p *Pipeline) receive() (a answers) {
	var rows [][]string
	for {
		switch message, err := p.conn.frontend.Receive(); m := message.(type) {
		case nil:
			a.broken = err
			p.over.Store(true)
			_ = p.conn.socket.Close() // ends the writing
			return a
		case *pgproto3.ParseComplete:
			a.parsed++
		case *pgproto3.DataRow:
			row := make([]string, len(m.Values))
			for i, value := range m.Values {
				row[i] = string(value)
			}
			rows = append(rows, row)
		case *pgproto3.CommandComplete:
			a.results, rows = append(a.results, Result{int(pgconn.NewCommandTag(string(m.CommandTag)).RowsAffected()), rows}), nil
		case *pgproto3.ErrorResponse:
			a.refusal = pgconn.ErrorResponseToPgError(m)
			p.over.Store(true)
		case *pgproto3.ReadyForQuery:
			return a
		}
	}
}

// Finish waits for the results of all statements, or of those before the one that failed.
func (p *Pipeline) Finish() ([]Result, error) {
	p.add(&pgproto3.Sync{})
	return p.await()
}

func (p *Pipeline) await() ([]Result, error) {
	defer p.release()
	p.flush(0)
	a := <-p.read
	for _, skipped := range p.parses[a.parsed:] {
		delete(p.conn.prepared.names, skipped)
		p.conn.prepared.bytes -= len(skipped)
	}
	if cap(p.out) <= 4<<20 { // a rare huge row should not pin its memory
		p.conn.spare = p.out
	}
	if a.broken != nil || a.refusal != nil {
		return a.results, cmp.Or(p.ctx.Err(), a.refusal, p.sendErr, a.broken)
	}
	return a.results, nil
}
