package source

import (
	"context"
	"log/slog"

	"github.com/sqlsync-io/sqlsync/event"
)

// Config is what a database connector is made from.
type Config struct {
	URL string
	// Password, if set, replaces the URL's.
	Password string
	// Dir is the folder that a relative path in the URL starts from.
	Dir string
	// Stream is the group's random id, in lower-case hex. All that is made on the source carries it.
	Stream string
	Tables event.Selection
	// FullRows selects those of Tables whose updates and deletes must carry the whole old row.
	FullRows event.Selection
	// Replaces is the connector that had this stream in this process before its tables changed, if
	// any. Its snapshots go on.
	Replaces Connector
	// CopyOnly means that Init is never called, and that Snapshot leaves nothing on the source.
	CopyOnly bool
	// Shared means that other nodes capture this stream in turn, so positions must be the same on all.
	Shared bool
	Log    *slog.Logger
}

// Database is a connector to a database with a change log. Its methods work on connections of
// their own, from any goroutine. Only Snapshot and Barrier need an earlier Init.
type Database interface {
	Connector
	// Name is the database's own name, as events show it.
	Name() string
	// Tables lists the selected tables, and fails if Init would. It changes nothing.
	Tables(ctx context.Context) ([]event.TableName, error)
	// Snapshot opens a consistent view of those of the tables that still exist. The stream
	// reaches its position promptly, even if the source is quiet.
	Snapshot(ctx context.Context, tables []event.TableName) (Snapshot, error)
	// Barrier returns a position at or past everything committed before the call, schema changes
	// and new tables included. The stream reaches it promptly, even if the source is quiet.
	Barrier(ctx context.Context) (event.Position, error)
	// Prove checks that a checkpoint of this stream, which another node may have made, lies in the
	// same history as one that was captured here. It asks the source only if their states do not
	// tell, as when the captured one is the earlier. A refutation is marked with connection.Fatal.
	Prove(ctx context.Context, other, captured Checkpoint) error
	// Identity is equal for two connections exactly when they reach the same running database.
	Identity(ctx context.Context) (string, error)
	// FetchRow reads today's row with the key that row has, or returns nil if there is none.
	FetchRow(ctx context.Context, table *event.Table, row event.Row) (event.Row, error)
	// RetainedBytes is how much log the source keeps for this stream, as last seen.
	RetainedBytes() int64
	// Streams lists the ids of all streams that have left something on the source.
	Streams(ctx context.Context) ([]string, error)
	// Teardown undoes what this stream did to the source, and says what that was.
	Teardown(ctx context.Context) ([]string, error)
}

// LogKeeper is a Database that keeps its log, at a cost to itself, until this stream releases it.
type LogKeeper interface {
	// Backlog measures, in bytes, the log that the stream has not released.
	Backlog(ctx context.Context) (int64, error)
	// GiveUpBacklog frees all of it, and is called between Destroy and Init. The source remembers
	// that, so the next Init on any node goes on from the present, and reports a break in the
	// capture of every table.
	GiveUpBacklog(ctx context.Context) error
}

// SkipMark is the name by which an application marks a transaction that listeners are to skip.
const SkipMark = event.OwnPrefix + "skip"

// GivenUp is the cause of the schema change that each table gets after GiveUpBacklog.
const GivenUp = "has changes that were never captured, because the source's backlog exceeded max_source_lag and was given up"

// Snapshot is a view of tables that holds exactly the transactions up to its position.
type Snapshot interface {
	Position() event.Position
	// State makes a Checkpoint of Position, for Prove alone.
	State() []byte
	// Tables returns whole definitions.
	Tables() []*event.Table
	// Parts is the number of pieces in which a table can be read side by side; at least one.
	Parts(table *event.Table) int
	// Read passes the rows of one part to emit, in chunks of about ChunkBytes that are valid
	// until emit returns. Any number of goroutines may call it; it waits for a free connection.
	Read(ctx context.Context, table *event.Table, part int, emit func(rows []event.Row) error) error
	Close() error
}

// Readers is the most connections on which a Snapshot reads at once.
const Readers = 4
