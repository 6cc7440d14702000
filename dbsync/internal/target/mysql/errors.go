package mysql

import (
	"errors"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
)

// failure is an error that the writer finds itself.
type failure struct {
	class target.Failure
	text  string
}

func (f failure) Error() string { return f.text }

// classes holds the server's errors whose SQLSTATE does not tell their class.
var classes = map[uint16]target.Failure{
	1022: target.Duplicate,
	1062: target.Duplicate,
	1169: target.Duplicate,
	1586: target.Duplicate,

	1265: target.BadData, // truncated, or not a label
	1267: target.BadData, // text that the column's character set cannot hold, in a comparison
	1270: target.BadData, // the same
	1271: target.BadData, // the same
	3854: target.BadData, // the same
	3988: target.BadData, // the same
	1300: target.BadData, // malformed text
	1977: target.BadData, // the same
	1366: target.BadData, // incorrect value
	1525: target.BadData, // the same
	1526: target.BadData, // no partition for the value
	1644: target.BadData, // a trigger's SIGNAL
	3157: target.BadData, // JSON too deep
	3643: target.BadData, // wrong SRID
	3819: target.BadData, // check constraint

	1317: target.Lost, // interrupted, as the session was ended
	1927: target.Lost, // ended
	3169: target.Lost, // the same
	4031: target.Lost, // idle for too long
}

func (*database) Classify(err error) target.Failure { return classify(err) }

func classify(err error) target.Failure {
	if own, ok := errors.AsType[failure](err); ok {
		return own.class
	}
	if errors.As(err, new(mysql.RivalError)) {
		return target.Refused
	}
	sent, ok := errors.AsType[*driver.MySQLError](err)
	if !ok {
		return target.Lost
	}
	if class, listed := classes[sent.Number]; listed {
		return class
	}
	switch string(sent.SQLState[:2]) {
	case "08":
		return target.Lost
	case "22", "23":
		return target.BadData
	}
	return target.Refused
}
