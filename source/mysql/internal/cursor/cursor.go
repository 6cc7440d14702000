// Package cursor keeps a place in a server's history, and turns it into a position and a state
// that can be saved.
package cursor

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// Scheme is the way in which a server names transactions.
type Scheme byte

// The schemes.
const (
	Offsets      Scheme = 'f'
	MySQLGTIDs   Scheme = 'y'
	MariaDBGTIDs Scheme = 'a'
)

const (
	stateVersion = "1"
	// Without GTIDs, a position is a file's number above its offset, and fits a signed column.
	offsetBits    = 40
	maxFileNumber = 1<<(63-offsetBits) - 1
)

// Cursor is a place between two transactions.
type Cursor struct {
	Scheme Scheme
	// Server is the server_uuid or server_id of the server that File is on.
	Server string
	// Database is a checksum of the name of the URL's database, whose tables have bare names.
	Database uint32
	// Selection is a checksum of the table patterns, whose named tables have all been seen.
	Selection uint32
	// File and Offset are where the reading stands. Created, and the start and checksum of the
	// last committing event in it, if any, tell the file from another of the same name.
	File      string
	Offset    uint64
	Created   uint32
	LastStart uint64
	LastSum   uint32
	// Unreported holds, without spaces, the schema changes that lie before it and are yet to be reported.
	Unreported string

	fileNumber uint64
	gtids      gtids // nil for Offsets
}

// New returns the cursor at a file's offset, or after the GTIDs if the scheme has them.
func New(scheme Scheme, file string, offset uint64, gtids string) (c *Cursor, err error) {
	c = &Cursor{Scheme: scheme}
	switch scheme {
	case MySQLGTIDs:
		c.gtids, err = parseMySQL(gtids)
	case MariaDBGTIDs:
		c.gtids, err = parseMariaDB(gtids)
	case Offsets:
	default:
		err = fmt.Errorf("unknown scheme %q", scheme)
	}
	return c, errors.Join(err, c.Enter(file, 0, offset))
}

// FileNumber returns the number at the end of a log file's name.
func FileNumber(file string) uint64 {
	number, _ := strconv.ParseUint(file[strings.LastIndexByte(file, '.')+1:], 10, 64) // zero if there is none
	return number
}

// Enter moves to another file.
func (c *Cursor) Enter(file string, created uint32, offset uint64) error {
	number := FileNumber(file)
	if c.gtids == nil && (number < max(c.fileNumber, 1) || number > maxFileNumber) {
		return fmt.Errorf("without GTIDs the numbers of the binary log's files must rise, up to %d, but the server is at %s (gtid_mode=ON lifts this limit)", maxFileNumber, file)
	}
	c.File, c.fileNumber, c.Created, c.Offset, c.LastStart, c.LastSum = file, number, created, offset, 0, 0
	return nil
}

// Pass moves over a transaction, given its last event. It fails if the position did not rise.
func (c *Cursor) Pass(id binlog.GTID, last *binlog.Event) error {
	if c.gtids != nil {
		if err := c.gtids.add(id); err != nil {
			return err
		}
	}
	c.Offset, c.LastStart, c.LastSum = last.End, last.Start, last.Sum
	return nil
}

// Position rises with each transaction, and is never zero.
func (c *Cursor) Position() event.Position {
	if c.gtids == nil {
		return event.Position(c.fileNumber<<offsetBits | c.Offset)
	}
	return event.Position(1 + c.gtids.count())
}

// Covers reports whether all that lies before the other cursor lies before this one. Both must
// have the same scheme.
func (c *Cursor) Covers(other *Cursor) bool {
	if c.gtids == nil {
		return c.Position() >= other.Position()
	}
	return c.gtids.set().Contain(other.gtids.set())
}

// Follows reports whether the cursors alone show that the other lies on the way to this one.
func (c *Cursor) Follows(other *Cursor) bool {
	if c.Scheme != other.Scheme || !c.Covers(other) {
		return false
	}
	// Only MySQL's GTIDs name each transaction. Other numbers mean the same only in one server's log.
	return c.Scheme == MySQLGTIDs || c.Server == other.Server || c.gtids != nil && c.gtids.set().Equal(other.gtids.set())
}

// InBinlogState reports whether a MariaDB server has logged the cursor's GTIDs, given its
// gtid_binlog_state: the last GTID of each domain from each server.
func (c *Cursor) InBinlogState(state string) bool {
	g, ok := c.gtids.(*mariadbGTIDs)
	return ok && g.within(state)
}

// Request asks for the log after the cursor.
func (c *Cursor) Request() binlog.Request {
	if c.gtids == nil {
		return binlog.Request{File: c.File, Offset: c.Offset}
	}
	return binlog.Request{GTIDs: c.gtids.set()}
}

func (c *Cursor) String() string {
	if c.gtids == nil {
		return fmt.Sprintf("%s:%d", c.File, c.Offset)
	}
	return fmt.Sprintf("GTIDs %q", c.gtids.set())
}

// AppendState adds the form in which the cursor is saved.
func (c *Cursor) AppendState(state []byte) []byte {
	state = append(append(state, stateVersion...), ' ', byte(c.Scheme), ' ')
	for _, n := range [...]uint64{uint64(c.Selection), c.Offset, uint64(c.Created), c.LastStart, uint64(c.LastSum), uint64(c.Database)} {
		state = append(strconv.AppendUint(state, n, 10), ' ')
	}
	state = append(append(state, c.Unreported...), ' ')
	if state = append(append(state, c.Server...), ' '); c.gtids != nil {
		state = c.gtids.appendText(state)
	}
	return append(append(state, ' '), c.File...)
}

// Parse reads a saved state.
func Parse(state []byte) (*Cursor, error) {
	unreadable := fmt.Errorf("the saved position %.80q was not written by this version of sqlsync for a MySQL or MariaDB source: run the version that wrote it, or use another data directory", state)
	fields := strings.SplitN(string(state), " ", 12)
	if len(fields) != 12 || fields[0] != stateVersion || len(fields[1]) != 1 {
		return nil, unreadable
	}
	c, err := New(Scheme(fields[1][0]), fields[11], 0, fields[10])
	if err == nil {
		c.Unreported, c.Server = fields[8], fields[9]
		_, err = fmt.Sscan(strings.Join(fields[2:8], " "), &c.Selection, &c.Offset, &c.Created, &c.LastStart, &c.LastSum, &c.Database)
	}
	if err != nil {
		return nil, unreadable
	}
	return c, nil
}

// IsOffset reports whether a position is of the scheme Offsets. No count of transactions is so high.
func IsOffset(p event.Position) bool { return p>>offsetBits != 0 }
