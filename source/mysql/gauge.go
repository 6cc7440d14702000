package mysql

import (
	"context"
	"strconv"

	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/cursor"
)

type gauge struct {
	connector *Connector
	conn      *mysql.Conn
	// beside is the stream that was open when conn was made. A later one may be on another server.
	beside *stream
}

// Gauge implements source.Gauged.
func (c *Connector) Gauge() source.Gauge { return &gauge{connector: c} }

func (g *gauge) Measure(ctx context.Context, captured source.Checkpoint) (level source.Level, err error) {
	at, err := cursor.Parse(captured.State)
	if err != nil {
		return level, err
	}
	if current := g.connector.stream.Load(); g.conn == nil || current != g.beside {
		g.Close()
		if g.conn, err = g.connector.server.Connect(ctx); err != nil {
			return level, err
		}
		g.beside = current
	}
	end, err := logEnd(ctx, g.conn, at.Scheme)
	if err == nil {
		if level.End = end.Position(); level.End > captured.Position {
			level.UnreadBytes, err = bytesBetween(ctx, g.conn, at, end)
		}
	}
	if err != nil {
		g.Close()
	}
	return level, err
}

// bytesBetween takes a file that the server does not list to lie before all that it does.
func bytesBetween(ctx context.Context, conn *mysql.Conn, from, to *cursor.Cursor) (bytes int64, err error) {
	if from.File == to.File {
		return max(int64(to.Offset)-int64(from.Offset), 0), nil
	}
	files, err := textRows(ctx, conn, "SHOW BINARY LOGS")
	for _, file := range files {
		if file[0] == from.File {
			bytes = -int64(from.Offset)
		}
		size, err := strconv.ParseInt(file[1], 10, 64)
		if err != nil {
			return 0, err
		}
		bytes += size
	}
	return max(bytes, 0), err
}

func (g *gauge) Close() {
	if g.conn != nil {
		_, g.conn = g.conn.Close(), nil // it only reads
	}
}
