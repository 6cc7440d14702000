package binlog

import (
	"encoding/binary"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Class groups the types of event by what a reader must do with them.
type Class uint8

// The classes.
const (
	Unknown Class = iota
	Inert         // changes no data
	Opening       // a GTID, or MySQL's stand-in for one
	Statement
	TableMap
	RowChanges
	Commit
	Prepare
	Incident
)

var classes = [256]Class{
	replication.STOP_EVENT: Inert, replication.ROTATE_EVENT: Inert, replication.FORMAT_DESCRIPTION_EVENT: Inert,
	replication.HEARTBEAT_EVENT: Inert, replication.HEARTBEAT_LOG_EVENT_V2: Inert, replication.IGNORABLE_EVENT: Inert,
	replication.PREVIOUS_GTIDS_EVENT: Inert, replication.MARIADB_GTID_LIST_EVENT: Inert,
	replication.ROWS_QUERY_EVENT: Inert, replication.MARIADB_ANNOTATE_ROWS_EVENT: Inert,
	replication.TRANSACTION_CONTEXT_EVENT: Inert, replication.VIEW_CHANGE_EVENT: Inert,
	replication.MARIADB_BINLOG_CHECKPOINT_EVENT: Inert, replication.MARIADB_START_ENCRYPTION_EVENT: Inert,
	// These only supply a statement that follows.
	replication.INTVAR_EVENT: Inert, replication.RAND_EVENT: Inert, replication.USER_VAR_EVENT: Inert,
	replication.BEGIN_LOAD_QUERY_EVENT: Inert, replication.APPEND_BLOCK_EVENT: Inert, replication.DELETE_FILE_EVENT: Inert,

	replication.GTID_EVENT: Opening, replication.ANONYMOUS_GTID_EVENT: Opening,
	replication.GTID_TAGGED_LOG_EVENT: Opening, replication.MARIADB_GTID_EVENT: Opening,

	replication.QUERY_EVENT: Statement, replication.MARIADB_QUERY_COMPRESSED_EVENT: Statement,
	replication.EXECUTE_LOAD_QUERY_EVENT: Statement,

	replication.TABLE_MAP_EVENT:      TableMap,
	replication.XID_EVENT:            Commit,
	replication.XA_PREPARE_LOG_EVENT: Prepare,
	replication.INCIDENT_EVENT:       Incident,
}

// Class says what the event is for.
func (e *Event) Class() Class {
	switch {
	case rowFormats[e.Type].op != 0:
		return RowChanges
	case classes[e.Type] == Unknown && e.Flags&replication.LOG_EVENT_IGNORABLE_F != 0:
		return Inert
	}
	return classes[e.Type]
}

// GTID is what an Opening event says. MySQL names a transaction by Source, Tag and Sequence;
// MariaDB by Domain, Server and Sequence. Sequence is zero if it has no name.
type GTID struct {
	Source         [16]byte
	Tag            string
	Domain, Server uint32
	Sequence       uint64
	// Begins is set if the event also stands for BEGIN.
	Begins bool
	// Void is set if the statement that follows changes nothing: it begins or rolls back an ALTER
	// TABLE that MariaDB logs in two phases.
	Void bool
	// CommitMicros is zero in MariaDB.
	CommitMicros int64
}

// GTID decodes an Opening event.
func (e *Event) GTID() (g GTID, err error) {
	err = guard(func() error {
		if e.Type == replication.MARIADB_GTID_EVENT {
			var m replication.MariadbGTIDEvent
			err := m.Decode(e.Body)
			g = GTID{Domain: m.GTID.DomainID, Server: e.Server, Sequence: m.GTID.SequenceNumber, Begins: !m.IsStandalone()}
			g.Void = isVoid(e.Body)
			return err
		}
		var m replication.GtidTaggedLogEvent
		if e.Type == replication.GTID_TAGGED_LOG_EVENT {
			err = m.Decode(e.Body)
		} else {
			err = m.GTIDEvent.Decode(e.Body)
		}
		g = GTID{Tag: m.Tag.String(), Sequence: uint64(m.GNO), CommitMicros: int64(m.ImmediateCommitTimestamp)}
		copy(g.Source[:], m.SID)
		return err
	})
	return g, err
}

// isVoid reads the further flags of MariaDB's GTID event. Only an XA transaction has more before them.
func isVoid(body []byte) bool {
	const flagsAt, hasCommitID, isXA, startsAlter, rollsBackAlter = 12, 2, 64 | 128, 2, 8
	at := flagsAt + 1
	if body[flagsAt]&hasCommitID != 0 {
		at += 8
	}
	return body[flagsAt]&isXA == 0 && at < len(body) && body[at]&(startsAlter|rollsBackAlter) != 0
}

// PreviousGTIDs decodes the event with which MySQL starts each file.
func (e *Event) PreviousGTIDs() (set mysql.GTIDSet, err error) {
	err = guard(func() error {
		set, err = mysql.DecodeMysqlGTIDSet(e.Body)
		return err
	})
	return set, err
}

// Query is a statement, with the settings that govern its reading.
type Query struct {
	Database, Text []byte
	SQLMode        uint64
	Collation      uint16 // of the client, in whose character set Text is
	// LiteralCollation is that of the connection, to whose character set literals are converted.
	LiteralCollation uint16
}

// Query decodes a Statement event.
func (e *Event) Query() (q Query, err error) {
	err = guard(func() error {
		fixed := 13
		if e.Type == replication.EXECUTE_LOAD_QUERY_EVENT {
			fixed = 26
		}
		nameSize, settingsSize := int(e.Body[8]), int(binary.LittleEndian.Uint16(e.Body[11:]))
		rest := e.Body[fixed+settingsSize:]
		q.Database, q.Text = rest[:nameSize], rest[nameSize+1:]
		q.readSettings(e.Body[fixed : fixed+settingsSize])
		if e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT {
			q.Text, err = mysql.DecompressMariadbData(q.Text)
		}
		return err
	})
	return q, err
}

// readSettings reads as far as the character set; servers write the settings in a fixed order.
func (q *Query) readSettings(b []byte) {
	const flags, sqlMode, autoIncrement, charset, catalog = 0, 1, 3, 4, 6
	for len(b) > 0 {
		switch b[0] {
		case flags, autoIncrement:
			b = b[5:]
		case sqlMode:
			q.SQLMode, b = binary.LittleEndian.Uint64(b[1:]), b[9:]
		case catalog:
			b = b[2+int(b[1]):]
		case charset:
			q.Collation, q.LiteralCollation = binary.LittleEndian.Uint16(b[1:]), binary.LittleEndian.Uint16(b[3:])
			return
		default:
			return
		}
	}
}

// Prepared decodes a Prepare event. The id is spelled as in the log's XA COMMIT and XA ROLLBACK.
// In one phase, the event itself commits.
func (e *Event) Prepared() (id string, onePhase bool, err error) {
	err = guard(func() error {
		b, le := e.Body, binary.LittleEndian
		global, branch := le.Uint32(b[5:]), le.Uint32(b[9:])
		id = fmt.Sprintf("X'%x',X'%x',%d", b[13:][:global], b[13+global:][:branch], le.Uint32(b[1:]))
		onePhase = b[0] != 0
		return nil
	})
	return id, onePhase, err
}

// TableID returns the number by which a TableMap or RowChanges event names its table.
func (e *Event) TableID() uint64 { return littleEndian(e.Body[:min(6, len(e.Body))]) }

const numberAndFlags = 8

// Description returns what a TableMap event says about its table, apart from its number.
func (e *Event) Description() []byte { return e.Body[min(numberAndFlags, len(e.Body)):] }

// TableName returns the database and table of a TableMap event.
func (e *Event) TableName() (database, table string, err error) {
	err = guard(func() error {
		names := e.Description()
		database, names = string(names[1:][:names[0]]), names[2+int(names[0]):]
		table = string(names[1:][:names[0]])
		return nil
	})
	return database, table, err
}
