// Package config reads and checks a node's configuration, from a file or from the arguments of
// the sync command. Its errors never repeat a value that may hold a password.
package config

import (
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/crypto"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/view"
)

// Defaults, for files and flags alike.
const (
	DefaultDataDir     = "./sqlsync-data"
	DefaultHTTP        = "127.0.0.1:7070"
	DefaultGroup       = "default"
	DefaultQueueMemory = 16 << 20
	// HTTPOff, in place of an address, turns the HTTP server off.
	HTTPOff = "off"
)

// Config is a checked configuration with its defaults filled in.
type Config struct {
	Node Node
	// Cluster is nil for a single node.
	Cluster *Cluster
	Groups  Groups
	// Keys decrypts passwords and queues. It comes from the key file or the environment, never
	// from the config file, and is nil if neither has a key.
	Keys *crypto.Keyring
	// File is what was loaded. It is zero for the sync command.
	File File
}

// Node is what concerns the process as a whole.
type Node struct {
	Name      string
	DataDir   string // absolute
	HTTP      string // an address, or HTTPOff
	HTTPToken string
	// HTTPCert and HTTPKey are the absolute paths of PEM files, or "" for plain HTTP.
	HTTPCert, HTTPKey string
	// HTTPAdvertise is the URL at which clients reach the node, if it is set.
	HTTPAdvertise string
	EncryptQueue  bool
	// ServerGroups and HostData say which groups the node may run.
	ServerGroups []string
	HostData     bool
}

// Group is one source, one queue, and the listeners attached to its tables.
type Group struct {
	Name string
	// Source is a database's URL, with its password decrypted. With a Connector, it and Engine are "".
	Source    string
	Engine    event.Engine
	Connector *Connector
	// Keys is the Config's.
	Keys *crypto.Keyring
	// Dir is the folder that relative paths start from.
	Dir            string
	MaxQueueDisk   int64
	MaxQueueMemory int64
	// MaxSourceLag is how many bytes of log the source may keep before they are given up. Zero means never.
	MaxSourceLag int64
	// Retention is how long delivered events are kept.
	Retention time.Duration
	Delay     connection.DelayStrategy
	// GiveUpAfter is a number of failures in a row. Zero means never.
	GiveUpAfter int
	Listeners   []Listener
	// Subscribers is what subscribers may see. It is nil if the group allows none.
	Subscribers view.Rules
	// ServerGroup is the label of the nodes that may run the group; "" is any.
	ServerGroup string
	// Redundancy is the number of standbys: 0 or 1.
	Redundancy int
	// Arbiter is the URL of the database that holds the lease; "" is the source.
	Arbiter string
	// SourcePlace and ArbiterPlace are where those URLs are written.
	SourcePlace, ArbiterPlace Place

	tablePlaces map[string]Place // by pattern
}

// Kind names the group's source: its connector's type, or else its engine.
func (g Group) Kind() string {
	if g.Connector != nil {
		return g.Connector.Type
	}
	return string(g.Engine)
}

// Listener returns nil unless the group has a listener of that name.
func (g Group) Listener(name string) *Listener {
	if i := slices.IndexFunc(g.Listeners, func(l Listener) bool { return l.Name == name }); i >= 0 {
		return &g.Listeners[i]
	}
	return nil
}

// Groups is in the order of the file.
type Groups []Group

// Named returns nil unless there is a group of that name.
func (gs Groups) Named(name string) *Group {
	if i := slices.IndexFunc(gs, func(g Group) bool { return g.Name == name }); i >= 0 {
		return &gs[i]
	}
	return nil
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)

// CheckName accepts the names of groups and listeners, which must be safe as names of folders.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return errors.New(`a name has 1 to 63 letters, digits, "_", "-" and ".", and does not start with "-" or "."`)
	}
	return nil
}
