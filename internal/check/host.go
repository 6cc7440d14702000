package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/sqlsync-io/sqlsync/cluster/link"
	"github.com/sqlsync-io/sqlsync/internal/config"
	"github.com/sqlsync-io/sqlsync/internal/control"
	"github.com/sqlsync-io/sqlsync/internal/datadir"
	"github.com/sqlsync-io/sqlsync/internal/finding"
	"github.com/sqlsync-io/sqlsync/internal/flow"
	"github.com/sqlsync-io/sqlsync/internal/folder"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

// leastFree is the free space below which a queue soon takes no more changes.
const leastFree = 128 << 20

// checkHost looks at this machine, and at the other members.
func checkHost(ctx context.Context, cfg *config.Config, dir *datadir.Dir) []Subject {
	s := Subject{Kind: "node", Name: cfg.Node.Name, Address: dir.Path}
	if err := folder.Writable(dir.GroupsFolder()); err != nil {
		s.add(fmt.Errorf("cannot use the data directory: %w: run the check as the user that runs sqlsync, or choose a folder that this user can write to", err))
	}
	s.add(checkDisk(dir.Path, cfg.Hosted()))
	for _, name := range dir.StartedGroups() {
		if cfg.Groups.Named(name) == nil {
			s.add(finding.Warnf("the data directory holds group %s, which the config lacks; %s", name, datadir.KeptAdvice(name)))
		}
	}
	if cfg.Node.HTTP != config.HTTPOff {
		if err := checkAddress(dir, "tcp", cfg.Node.HTTP); err != nil {
			s.add(fmt.Errorf("cannot serve HTTP: %w: set node.http to another address, or off", err))
		}
	}
	if cfg.Cluster == nil {
		return []Subject{s}
	}
	return []Subject{s, checkCluster(ctx, cfg, dir)}
}

func checkDisk(path string, groups []config.Group) error {
	var wanted int64
	for _, g := range groups {
		wanted += g.MaxQueueDisk
	}
	free, err := folder.Free(path)
	switch {
	case err != nil || len(groups) == 0:
		return err
	case free < leastFree:
		return fmt.Errorf("the data directory's disk has only %s free: free at least %s more, or choose another data directory",
			status.Bytes(free), status.Bytes(leastFree-free))
	case free < wanted:
		return finding.Warnf("the data directory's disk has %s free, and the queues may grow to %s, which would fill it: make room, or give each group max_queue_disk: %dMiB",
			status.Bytes(free), status.Bytes(wanted), max(free/2/int64(len(groups))>>20, 16))
	}
	return nil
}

// checkAddress fails unless the address is free, or the node that has it is this one.
func checkAddress(dir *datadir.Dir, network, address string) (err error) {
	var socket io.Closer
	if network == "udp" {
		socket, err = net.ListenPacket(network, address)
	} else {
		socket, err = net.Listen(network, address)
	}
	if err == nil {
		return socket.Close()
	}
	if errors.Is(err, syscall.EADDRINUSE) && dir.InUse() {
		return nil
	}
	return err
}

func checkCluster(ctx context.Context, cfg *config.Config, dir *datadir.Dir) Subject {
	c := cfg.Cluster
	s := Subject{Kind: "cluster", Name: c.Name, Address: c.Bind}
	own, _ := link.Beside(c.Bind) // the configuration has checked it
	for _, err := range []error{checkAddress(dir, "tcp", c.Bind), checkAddress(dir, "udp", c.Bind), checkAddress(dir, "tcp", own)} {
		if err != nil {
			s.add(fmt.Errorf("cannot listen for members: %w: set cluster.bind to an address of this machine whose port and the next are both free", err))
			break
		}
	}
	keys, err := c.Keyring()
	if err != nil {
		s.add(err)
		return s
	}
	client := link.NewClient(keys)
	peers := slices.DeleteFunc(slices.Clone(c.Peers), func(peer string) bool { return peer == c.Bind || peer == c.Advertise })
	s.add(flow.Each(peers, func(peer string) error { return checkPeer(ctx, cfg, dir, client, peer) }))
	return s
}

// checkPeer asks a member for its reports, which does not join it.
func checkPeer(ctx context.Context, cfg *config.Config, dir *datadir.Dir, client *link.Client, peer string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	address, _ := link.Beside(peer) // the configuration has checked it
	group := config.DefaultGroup
	if len(cfg.Groups) > 0 {
		group = cfg.Groups[0].Name
	}
	r, err := link.Call[struct{ Node string }](ctx, client, address, control.ReportRoute, group)
	switch {
	case errors.As(err, new(*link.RemoteError)): // it has the key, and need not host the group
		return nil
	case errors.As(err, new(*net.OpError)), errors.Is(err, context.DeadlineExceeded):
		return finding.Warnf("%w: start it, and let ports %s and the next pass the firewall, the first for UDP too", err, peer)
	case err == nil && r.Node == cfg.Node.Name && !dir.InUse():
		return fmt.Errorf("the member at %s is named %s too: give this node a node.name of its own", peer, r.Node)
	}
	return err
}
