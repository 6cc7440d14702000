package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sqlsync-io/sqlsync/connection"
)

// ErrorNumber returns the number of an error that the server sent, and zero for any other.
func ErrorNumber(err error) uint16 {
	if sent, ok := errors.AsType[*driver.MySQLError](err); ok {
		return sent.Number
	}
	return 0
}

// rejections holds the remedy for each way in which a server turns a login down.
var rejections = map[uint16]string{
	1044: "check the database's name, and GRANT the user privileges on it",
	1045: "check the user and password",
	1049: "check the database's name, or create it with CREATE DATABASE",
	1130: "create the user for this host with CREATE USER",
	1698: "give the user a password with ALTER USER",
	1820: "renew the password with ALTER USER",
	1862: "renew the password with ALTER USER",
	3118: "unlock the user with ALTER USER ... ACCOUNT UNLOCK",
	3159: "remove ssl-mode=disabled from the URL",
	4151: "unlock the user with ALTER USER ... ACCOUNT UNLOCK",
}

// explain adds the remedy to an error from connecting.
func explain(err error) error {
	remedy := rejections[ErrorNumber(err)]
	switch {
	case remedy != "":
	case errors.Is(err, driver.ErrNoTLS):
		remedy = "switch TLS on in the server, or use ssl-mode=preferred"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		remedy = "give the certificate of the server's authority as ssl-ca, and the host's name as its certificate has it"
	case errors.Is(err, driver.ErrUnknownPlugin), errors.Is(err, driver.ErrCleartextPassword), errors.Is(err, driver.ErrOldPassword):
		remedy = "let the user log in with caching_sha2_password, mysql_native_password or ed25519"
	case errors.As(err, new(*net.OpError)), errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, driver.ErrInvalidConn), errors.Is(err, driver.ErrPktSync):
		return fmt.Errorf("%w; check that MySQL or MariaDB is running at this host and port, and can be reached", err)
	default:
		return err
	}
	return connection.Rejected(fmt.Errorf("%w; %s", err, remedy))
}
