package pipeline

import (
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/internal/dispatch"
	"github.com/sqlsync-io/sqlsync/internal/flow"
)

// orphans lists the listeners that have a cursor but no definition.
func (p *pipeline) orphans() []string { return slices.DeleteFunc(p.queue.Cursors(), p.defines) }

// gaugeOrphans lets the status say what is queued for them.
func (p *pipeline) gaugeOrphans() (err error) {
	gauges := map[string]*dispatch.Dispatcher{}
	for _, name := range p.orphans() {
		if gauges[name], err = dispatch.New(dispatch.Config{Name: name, Queue: p.queue, Log: p.Log}); err != nil {
			return err
		}
	}
	p.gauges.Store(&gauges)
	return nil
}

func (p *pipeline) adoptCursors() error {
	if p.isNew() {
		// A first start that failed binds the folder to no source, target or listener.
		if err := flow.Each(p.queue.Cursors(), p.queue.RemoveCursor); err != nil {
			return err
		}
	}
	for _, name := range p.orphans() {
		p.Log.Warn(fmt.Sprintf("listener %s is not in the configuration, but its events keep queueing: add it again, or run: sqlsync listener remove %s/%s", name, p.name, name))
	}
	return p.gaugeOrphans()
}
