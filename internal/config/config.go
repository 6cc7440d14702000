// Package config reads and checks a node's configuration, from a file or from the arguments of
// the sync command. Its errors never repeat a value that may hold a password.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener"
)

// Defaults, for files and flags alike.
const (
	DefaultDataDir     = "./sqlsync-data"
	DefaultHTTP        = "127.0.0.1:7070"
	DefaultGroup       = "default"
	DefaultQueueDisk   = 10 << 30
	DefaultQueueMemory = 16 << 20
	// HTTPOff, in place of an address, turns the HTTP server off.
	HTTPOff = "off"
)

// Config is a checked configuration with its defaults filled in.
type Config struct {
	Node Node
	// Cluster is nil for a single node.
	Cluster *Cluster
	Groups  []Group
}

// Node is what concerns the process as a whole.
type Node struct {
	Name      string
	DataDir   string // absolute
	HTTP      string // an address, or HTTPOff
	HTTPToken string
	// ServerGroups and HostData say which groups the node may run.
	ServerGroups []string
	HostData     bool
}

// Group is one source, one queue, and the listeners attached to its tables.
type Group struct {
	Name   string
	Source string
	Engine event.Engine
	// Dir is the folder that relative paths start from.
	Dir            string
	MaxQueueDisk   int64
	MaxQueueMemory int64
	Delay          connection.DelayStrategy
	// GiveUpAfter is a number of failures in a row. Zero means never.
	GiveUpAfter int
	Listeners   []Listener
	// ServerGroup is the label of the nodes that may run the group; "" is any.
	ServerGroup string
	// Redundancy is the number of standbys: 0 or 1.
	Redundancy int
	// Arbiter is the URL of the database that holds the lease; "" is the source.
	Arbiter string
	// SourcePlace and ArbiterPlace are where those URLs are written.
	SourcePlace, ArbiterPlace Place
}

// Listener is one listener's definition.
type Listener struct {
	Name    string
	Type    string
	Factory listener.Factory
	Tables  event.Selection
	// Place is where the listener is defined.
	Place Place

	tablePlaces []Place
	params      *value
}

// DecodeParams fills a struct, by its yaml tags, from the listener's parameters.
func (l Listener) DecodeParams(into any) error { return l.params.decode(into) }

// Tables is the union of the listeners' tables.
func (g Group) Tables() event.Selection {
	var all event.Selection
	for _, l := range g.Listeners {
		all = append(all, l.Tables...)
	}
	return all
}

// PlaceOfTable returns where a table pattern is first written.
func (g Group) PlaceOfTable(pattern string) Place {
	for _, l := range g.Listeners {
		if i := slices.IndexFunc(l.Tables, func(p event.Pattern) bool { return p.String() == pattern }); i >= 0 {
			return l.tablePlaces[i]
		}
	}
	return g.SourcePlace
}

// Place is a line of a file. It is zero for what came from the command line.
type Place struct {
	File string
	Line int
}

// Wrap marks an error as a mistake at this place, unless it already has one. It leaves nil alone.
func (p Place) Wrap(err error) error {
	if err == nil {
		return nil
	}
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed
	}
	return &Error{Place: p, Err: err}
}

// Errorf describes a mistake at this place.
func (p Place) Errorf(format string, args ...any) error {
	return &Error{Place: p, Err: fmt.Errorf(format, args...)}
}

// Error is a mistake in the configuration.
type Error struct {
	Place
	Err error
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)

// CheckName accepts the names of groups and listeners, which must be safe as names of folders.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New(`a name has 1 to 63 letters, digits, "_", "-" and ".", and does not start with "-" or "."`)
	}
	return nil
}

// IsLoopback reports whether a host, without a port, can only be this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// complete fills in the node's defaults and checks its address. tokenName is how the user sets a token.
func (n *Node) complete(dir, tokenName string) error {
	if n.Name == "" {
		host, _ := os.Hostname() // a cluster refuses a name that it has already
		n.Name = cmp.Or(host, "localhost")
	}
	if n.DataDir = cmp.Or(n.DataDir, DefaultDataDir); !filepath.IsAbs(n.DataDir) {
		n.DataDir = filepath.Join(dir, n.DataDir)
	}
	if n.HTTP = cmp.Or(n.HTTP, DefaultHTTP); n.HTTP == HTTPOff {
		return nil
	}
	host, port, _ := net.SplitHostPort(n.HTTP) // a failure leaves the port empty
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("the HTTP address must be HOST:PORT, such as %s, or %s", DefaultHTTP, HTTPOff)
	}
	if !IsLoopback(host) && n.HTTPToken == "" {
		return fmt.Errorf("the HTTP address can be reached from other machines: set %s, or listen on 127.0.0.1", tokenName)
	}
	return nil
}
