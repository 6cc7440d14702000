package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// endPredecessor ends an earlier reader with the same id, which a named lock points out. MariaDB would
// only ask it to stop and then wait, for as long as that one is stuck writing to a half-open socket.
func endPredecessor(conn *client.Conn, replicaID uint32) error {
	lock := fmt.Sprintf("'sqlsync_reader_%d'", replicaID)
	holder, err := conn.Execute("SELECT COALESCE(IS_USED_LOCK(" + lock + "), 0)")
	if err != nil {
		return unlessRefused(err)
	}
	id, err := holder.GetUint(0, 0)
	if err == nil && id != 0 {
		_, err = conn.Execute(fmt.Sprint("KILL CONNECTION ", id))
	}
	if err = unlessRefused(err); err == nil {
		_, err = conn.Execute("DO GET_LOCK(" + lock + ", 5)")
	}
	return unlessRefused(err)
}

// unlessRefused passes over the server's own errors: the reader may have ended by itself, and some
// Galera clusters have no named locks.
func unlessRefused(err error) error {
	if _, refused := errors.AsType[*mysql.MyError](err); refused {
		return nil
	}
	return err
}
