// Package arbiter keeps a group's lease in a table of PostgreSQL, MySQL, MariaDB or SQLite.
//
// Every statement commits by itself, so a node that freezes holds no lock on a server. The lease is
// one row. Its record, which is larger and rarely changes, lies in a second one that it names, so
// that renewals add little to the database's log.
package arbiter

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sqlsync-io/sqlsync/cluster"
	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/event"
)

const (
	table  = event.OwnPrefix + "leases"
	format = 1
	// leasePart marks the lease's own row.
	leasePart = "lease"
	// maxName is the most bytes in the name of a cluster or a group.
	maxName = 200
)

// Config says where a lease is kept.
type Config struct {
	URL string
	// Dir is where a relative SQLite path starts.
	Dir string
	// Create is set if a SQLite file is the arbiter's own, to make and to switch to WAL mode.
	Create         bool
	Cluster, Group string
}

// Arbiter implements cluster.Arbiter. It is safe for concurrent use.
type Arbiter struct {
	engine
	// key is the names of cluster and group as values, and mine the condition for their rows.
	key, mine string
	timeout   time.Duration // of a statement

	mu   sync.Mutex
	conn conn // nil until it is needed, and after a failure
}

var _ cluster.Arbiter = (*Arbiter)(nil)

// New checks the configuration, and connects to nothing yet.
func New(config Config) (*Arbiter, error) {
	if len(config.Cluster) > maxName || len(config.Group) > maxName {
		return nil, fmt.Errorf("the names of the cluster and the group may have %d bytes each: shorten them", maxName)
	}
	e, err := newEngine(config)
	if err != nil {
		return nil, err
	}
	clusterName, groupName := e.Literal(config.Cluster), e.Literal(config.Group)
	return &Arbiter{engine: e, timeout: statementTimeout, key: clusterName + ", " + groupName, mine: "cluster_name = " + clusterName + " AND group_name = " + groupName}, nil
}

func (a *Arbiter) part(name string) string { return a.mine + " AND part = " + a.Literal(name) }

// Read implements cluster.Arbiter. It makes no table.
func (a *Arbiter) Read(ctx context.Context) (lease election.Lease, remaining time.Duration, err error) {
	var version, millis int64
	var body []byte
	found, err := a.scan(ctx, "SELECT format, revision, epoch, expires_ms - "+a.now+", body FROM "+table+" WHERE "+a.part(leasePart),
		&version, &lease.Revision, &lease.Epoch, &millis, &body)
	switch {
	case err != nil || !found:
		return election.Lease{}, 0, err
	case version > format:
		return election.Lease{}, 0, fmt.Errorf("the lease in %s has format %d, and this sqlsync reads format %d: run a newer sqlsync", a.address, version, format)
	case json.Unmarshal(body, &lease) != nil || !lease.Exists() || lease.Stream == "":
		return election.Lease{}, 0, fmt.Errorf("the lease in %s is damaged: start the node that was last active, and have it written anew with: DELETE FROM %s WHERE %s", a.address, table, a.mine)
	}
	return lease, time.Duration(millis) * time.Millisecond, nil
}

// Record implements cluster.Arbiter. A record that is missing or damaged is empty.
func (a *Arbiter) Record(ctx context.Context, lease election.Lease) ([]byte, error) {
	var body string
	if _, err := a.scan(ctx, "SELECT body FROM "+table+" WHERE "+a.part(lease.Record), &body); err != nil {
		return nil, err
	}
	record, err := base64.StdEncoding.DecodeString(body)
	if err != nil {
		return []byte{}, nil
	}
	return record, nil
}

// Swap implements cluster.Arbiter. It makes the table if that is missing.
func (a *Arbiter) Swap(ctx context.Context, old, next election.Lease, ttl time.Duration, record []byte) (election.Lease, error) {
	next.Revision = old.Revision + 1
	if record != nil {
		sum := sha256.Sum256(record)
		next.Record = fmt.Sprintf("record %d %x", next.Revision, sum[:12])
		// Base64 passes through a database of any encoding. A row of this name has this content.
		if _, err := a.insert(ctx, next.Record, next, 0, base64.StdEncoding.EncodeToString(record)); err != nil {
			return old, err
		}
	}
	body, err := json.Marshal(next)
	if err != nil {
		return old, err
	}
	var written bool
	if old.Exists() {
		written, err = a.change(ctx, fmt.Sprintf("UPDATE %s SET format = %d, revision = %d, epoch = %d, holder = %s, expires_ms = %s + %d, body = %s WHERE %s",
			table, format, next.Revision, next.Epoch, a.holder(next), a.now, ttl.Milliseconds(), a.Literal(string(body)), a.is(old)))
	} else {
		written, err = a.insert(ctx, leasePart, next, ttl, string(body))
	}
	if err != nil {
		return old, err
	} else if !written {
		return old, cluster.ErrChanged
	}
	if record != nil {
		// Whatever this leaves behind, the next record's write removes.
		_, _ = a.change(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s AND part NOT IN (%s, %s) AND revision <= %d",
			table, a.mine, a.Literal(leasePart), a.Literal(next.Record), next.Revision))
	}
	return next, nil
}

func (a *Arbiter) holder(lease election.Lease) string { return a.Literal(lease.Holder.Instance) }

// is matches the row of just this lease. Revisions alone could repeat once a row has been removed,
// or the database has failed over to a replica that was behind.
func (a *Arbiter) is(lease election.Lease) string {
	return fmt.Sprintf("%s AND revision = %d AND epoch = %d AND holder = %s", a.part(leasePart), lease.Revision, lease.Epoch, a.holder(lease))
}

// insert reports false if the row exists.
func (a *Arbiter) insert(ctx context.Context, part string, lease election.Lease, ttl time.Duration, body string) (bool, error) {
	statement := fmt.Sprintf("INSERT INTO %s (cluster_name, group_name, part, format, revision, epoch, holder, expires_ms, body) VALUES (%s, %s, %d, %d, %d, %s, %s + %d, %s)%s",
		table, a.key, a.Literal(part), format, lease.Revision, lease.Epoch, a.holder(lease), a.now, ttl.Milliseconds(), a.Literal(body), a.onConflict)
	rows, err := a.exec(ctx, a.timeout, statement)
	if a.kind(err) == noTable {
		// Of two nodes that make the table at once, one may fail although it is then there.
		_, failure := a.exec(ctx, ddlTimeout, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (cluster_name VARCHAR(%d) NOT NULL, group_name VARCHAR(%[2]d) NOT NULL,
			part VARCHAR(64) NOT NULL, format INTEGER NOT NULL, revision BIGINT NOT NULL, epoch BIGINT NOT NULL, holder VARCHAR(64) NOT NULL,
			expires_ms BIGINT NOT NULL, body %s NOT NULL, PRIMARY KEY (cluster_name, group_name, part))%s`, table, maxName, a.text, a.tableOptions))
		if rows, err = a.exec(ctx, a.timeout, statement); failure != nil && a.kind(err) == noTable {
			err = failure
		}
	}
	if a.kind(err) == duplicate {
		return false, nil
	}
	return rows > 0, err
}

// change reports whether a statement found a row.
func (a *Arbiter) change(ctx context.Context, statement string) (bool, error) {
	rows, err := a.exec(ctx, a.timeout, statement)
	if a.kind(err) == noTable {
		return false, nil
	}
	return rows > 0, err
}

// scan reports whether a query found a row.
func (a *Arbiter) scan(ctx context.Context, query string, into ...any) (found bool, err error) {
	err = a.use(ctx, a.timeout, func(ctx context.Context, c conn) error {
		err := c.QueryRowContext(ctx, query).Scan(into...)
		if found = err == nil; errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	})
	if a.kind(err) == noTable {
		return false, nil
	}
	return found, err
}

// Withdraw implements cluster.Arbiter, and drops the table if it is then empty.
func (a *Arbiter) Withdraw(ctx context.Context, lease election.Lease) error {
	if removed, err := a.change(ctx, "DELETE FROM "+table+" WHERE "+a.is(lease)); err != nil {
		return err
	} else if !removed {
		return cluster.ErrChanged
	}
	return a.dropIfEmpty(ctx)
}

// Remove deletes the group's lease, whoever holds it, and drops the table if it is then empty.
func (a *Arbiter) Remove(ctx context.Context) error {
	if _, err := a.change(ctx, "DELETE FROM "+table+" WHERE "+a.mine); err != nil {
		return err
	}
	return a.dropIfEmpty(ctx)
}

// dropIfEmpty can take along a lease that is made at that very moment. Its holder writes it again.
func (a *Arbiter) dropIfEmpty(ctx context.Context) error {
	var rows int
	found, err := a.scan(ctx, "SELECT COUNT(*) FROM "+table, &rows)
	if found && rows == 0 {
		_, err = a.exec(ctx, ddlTimeout, "DROP TABLE IF EXISTS "+table)
	}
	return err
}
