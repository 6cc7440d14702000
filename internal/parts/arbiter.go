package parts

import (
	"cmp"

	"github.com/sqlsync-io/sqlsync/internal/arbiter"
	"github.com/sqlsync-io/sqlsync/internal/config"
)

// NewArbiter makes the keeper of a group's lease.
func NewArbiter(group config.Group, cluster string) (*arbiter.Arbiter, error) {
	a, err := arbiter.New(arbiter.Config{URL: cmp.Or(group.Arbiter, group.Source), Dir: group.Dir, Create: group.Arbiter != "", Cluster: cluster, Group: group.Name})
	if err != nil {
		return nil, group.ArbiterPlace.Errorf("arbiter: %w", err)
	}
	return a, nil
}
