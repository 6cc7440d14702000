package cluster

import (
	"context"
	"sync"

	"github.com/sqlsync-io/sqlsync/cluster/election"
	"github.com/sqlsync-io/sqlsync/cluster/mirror"
)

// standby is the active's link to the member that the lease names. Nil is none.
type standby struct {
	name, address string
	sender        *mirror.Sender
	cancel        context.CancelFunc
	running       sync.WaitGroup
}

func (s *standby) status() mirror.Status {
	if s == nil {
		return mirror.Status{}
	}
	return s.sender.Status()
}

func (s *standby) stop() {
	if s != nil {
		s.cancel()
		s.running.Wait()
	}
}

// chooseStandby returns whom a lease should name. There is nothing to mirror before the stream has
// started, and a queue that the source has not accepted must not replace one that it would.
func (c *Coordinator) chooseStandby(lease election.Lease, current election.Mirror) string {
	if c.config.Redundancy == 0 || !lease.Started {
		return ""
	}
	return election.ChooseStandby(c.config.Group, c.member.id.Name, c.member.members(c.config.Group), current)
}

// followStandby mirrors to the member that the lease names and to no other, so that only its
// acknowledgements count.
func (c *Coordinator) followStandby() {
	t, name := c.tenure, c.lease.Standby
	address := c.member.linkOf(name)
	if s := t.standby; s != nil && s.name == name && (s.address == address || address == "") {
		return
	}
	if t.standby != nil && name == "" {
		c.log.Warn("the group has no standby, so the source keeps its log until it is delivered", "was", t.standby.name)
	}
	t.standby.stop()
	if t.standby = nil; address == "" {
		return
	}
	c.log.Info("mirroring the queue", "standby", name)
	ctx, cancel := context.WithCancel(context.Background())
	s := &standby{name: name, address: address, cancel: cancel, sender: mirror.NewSender(mirror.SenderConfig{
		Offer: mirror.Offer{Group: c.config.Group, Stream: t.Stream, Sender: t.Holder.Name, Epoch: t.Epoch},
		Queue: t.Queue, Client: c.member.config.Client, Address: address, Log: c.log,
	})}
	s.running.Go(func() { s.sender.Run(ctx) })
	t.standby = s
}
