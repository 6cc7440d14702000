package mysql

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

const loginTimeout = 10 * time.Second

// dump is a replication connection. Closing it only closes its socket: the server notices at
// its next heartbeat.
type dump struct {
	*binlog.Reader
	socket net.Conn
}

// openDump starts reading the log of the server that an SQL connection reached.
func openDump(ctx context.Context, at mysql.Endpoint, request binlog.Request) (*dump, error) {
	address := net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port)))
	socket, err := (&net.Dialer{Timeout: loginTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	d := &dump{socket: socket}
	defer context.AfterFunc(ctx, d.close)()
	conn, err := client.ConnectWithDialer(ctx, "tcp", address, at.Credentials.User, at.Credentials.Password, "",
		func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		func(conn *client.Conn) error {
			conn.SetTLSConfig(at.TLS)
			return socket.SetReadDeadline(time.Now().Add(loginTimeout))
		})
	if err == nil {
		err = checkServerID(conn, at.ServerID)
	}
	if err == nil {
		d.Reader, err = binlog.Open(conn, request)
	}
	if err != nil {
		d.close()
		return nil, fmt.Errorf("open the binary log of %s: %w", address, err)
	}
	return d, nil
}

// checkServerID fails if a failover has come between two connections: files and offsets mean nothing on another server.
func checkServerID(conn *client.Conn, want uint64) error {
	result, err := conn.Execute("SELECT @@global.server_id LIMIT 1")
	if err != nil {
		return err
	}
	defer result.Close()
	id, err := result.GetUint(0, 0)
	if err == nil && id != want {
		return fmt.Errorf("the address has just moved from server %d to server %d", want, id)
	}
	return err
}

func (d *dump) close() { _ = d.socket.Close() } // it only reads, and may be closed already

// withDump reads the log from a file's offset, without waiting at its end.
func withDump(ctx context.Context, at mysql.Endpoint, file string, offset uint64, read func(*binlog.Reader) error) error {
	d, err := openDump(ctx, at, binlog.Request{File: file, Offset: offset})
	if err != nil {
		return err
	}
	defer d.close()
	defer context.AfterFunc(ctx, d.close)()
	return read(d.Reader)
}
