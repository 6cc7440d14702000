// Package mysql is what sources and targets share about MySQL and MariaDB: connecting, quoting,
// reading the catalog, and the forms of values.
package mysql

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
)

// Server is a parsed URL. It is safe for concurrent use.
type Server struct {
	// Database is the URL's database, for which an empty Schema stands.
	Database string
	// Chooser and Authenticator start as the URL's hosts and credentials.
	Chooser       connection.ServerChooser
	Authenticator connection.Authenticator
	// FollowsPrimary is set for several hosts, of which only one with read_only off is used.
	FollowsPrimary bool

	address    string
	encryption encryption
}

// Parse reads mysql://user:password@host:port,host:port/database?options, or the same with
// mariadb://. A passwordOverride that is not empty replaces the URL's password. No error repeats
// a part of the URL that could be a password.
func Parse(rawURL, passwordOverride string) (*Server, error) {
	scheme, rest, _ := strings.Cut(rawURL, "://")
	if scheme != "mysql" && scheme != "mariadb" {
		return nil, badURL("it does not start with mysql:// or mariadb://")
	}
	at := strings.LastIndexByte(rest, '@')
	if at <= 0 || rest[0] == ':' {
		return nil, badURL("it names no user")
	}
	credentials, err := parseCredentials(rest[:at])
	if err != nil {
		return nil, err
	}
	credentials.Password = cmp.Or(passwordOverride, credentials.Password)

	location, query, _ := strings.Cut(rest[at+1:], "?")
	hosts, path, _ := strings.Cut(location, "/")
	database, err := url.PathUnescape(path)
	if err != nil || database == "" {
		return nil, badURL("it names no database")
	}
	addresses, err := parseHosts(hosts)
	if err != nil {
		return nil, err
	}
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, badURL("its options are not name=value pairs joined by &")
	}
	encryption, err := parseEncryption(options)
	if err != nil {
		return nil, err
	}
	return &Server{
		Database:       database,
		Chooser:        connection.NewRotation(addresses...),
		Authenticator:  credentials,
		FollowsPrimary: len(addresses) > 1,
		address:        scheme + "://" + url.User(credentials.User).String() + "@" + strings.Join(addresses, ",") + "/" + url.PathEscape(database),
		encryption:     encryption,
	}, nil
}

// Address is the URL without password and options.
func (s *Server) Address() string { return s.address }

func parseCredentials(text string) (connection.Credentials, error) {
	escapedUser, escapedPassword, _ := strings.Cut(text, ":")
	user, userErr := url.PathUnescape(escapedUser)
	password, passwordErr := url.PathUnescape(escapedPassword)
	if userErr != nil || passwordErr != nil || strings.ContainsAny(text, "/?") {
		return connection.Credentials{}, errors.New("invalid MySQL URL: in a user or password, write % as %25, / as %2F and ? as %3F; after the host, write @ as %40")
	}
	return connection.Credentials{User: user, Password: password}, nil
}

func parseHosts(list string) ([]string, error) {
	var addresses []string
	for address := range strings.SplitSeq(list, ",") {
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":3306"
		}
		if _, _, err := splitAddress(address); err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func splitAddress(address string) (string, uint16, error) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || host == "" {
		return "", 0, badURL("a host is missing or malformed")
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return "", 0, badURL("a port is not a number from 1 to 65535")
	}
	return host, uint16(port), nil
}

func badURL(cause string) error {
	return errors.New("invalid MySQL URL: " + cause + "; write mysql://user:password@host:3306/database")
}
