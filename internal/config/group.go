package config

import (
	"cmp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// The least that a queue can work with.
const (
	minQueueDisk   = 16 << 20
	minQueueMemory = 1 << 20
)

// minSourceLag is one segment of PostgreSQL's log. It also catches a limit that was meant as a time.
const minSourceLag = 16 << 20

func (r reading) group(v *value) (g Group, err error) {
	section := struct {
		Source, Reconnect, Listeners, Subscribers *value

		MaxQueueDisk   size      `yaml:"max_queue_disk"`
		MaxQueueMemory size      `yaml:"max_queue_memory"`
		MaxSourceLag   size      `yaml:"max_source_lag"`
		Placement      placement `yaml:",inline"`
		Retention      time.Duration
	}{MaxQueueDisk: DefaultQueueDisk, MaxQueueMemory: DefaultQueueMemory}
	if err := v.decode(&section); err != nil {
		return g, err
	}
	g = Group{
		Name: v.key, Dir: r.dir, Keys: r.keys, SourcePlace: v.placeOf("source"), tablePlaces: map[string]Place{},
		MaxQueueDisk: int64(section.MaxQueueDisk), MaxQueueMemory: int64(section.MaxQueueMemory),
		MaxSourceLag: int64(section.MaxSourceLag), Retention: section.Retention,
	}
	if err := cmp.Or(g.checkLimits(v), g.readSource(section.Source), g.place(v, section.Placement, r.clustered)); err != nil {
		return g, err
	}
	if g.Delay, g.GiveUpAfter, err = readReconnect(section.Reconnect); err != nil {
		return g, err
	}
	if section.Subscribers == nil || section.Listeners != nil && !section.Listeners.isEmpty() {
		if g.Listeners, err = readNamed(v, "listeners", func(v *value) (Listener, error) { return r.listener(v, &g) }); err != nil {
			return g, err
		}
	}
	g.Subscribers, err = g.readSubscribers(section.Subscribers)
	return g, err
}

func (g *Group) checkLimits(v *value) error {
	lag := v.child("max_source_lag")
	switch {
	case g.MaxQueueDisk < minQueueDisk:
		return v.placeOf("max_queue_disk").Errorf("max_queue_disk must be at least %s", humanize.IBytes(minQueueDisk))
	case g.MaxQueueMemory < minQueueMemory:
		return v.placeOf("max_queue_memory").Errorf("max_queue_memory must be at least %s", humanize.IBytes(minQueueMemory))
	case g.MaxSourceLag != 0 && (g.MaxSourceLag < minSourceLag || strings.HasSuffix(lag.text, "m")):
		return lag.Errorf("max_source_lag is a size of log, not a time: write at least %s, as in 500MB or 20GiB", humanize.IBytes(minSourceLag))
	}
	return nil
}

func (g *Group) readSource(v *value) (err error) {
	if v == nil || v.isEmpty() {
		return g.SourcePlace.Errorf(`group %s has no source: add "source: URL"`, g.Name)
	}
	if v.kind == mapping {
		return g.readConnector(v)
	}
	if err := v.expect(scalar); err != nil {
		return err
	}
	return g.SetSource(v.text)
}

// SetSource checks and decrypts the URL of a database whose log is the group's source.
func (g *Group) SetSource(url string) (err error) {
	if g.Source, err = Reveal(g.Keys, strings.TrimSpace(url)); err == nil {
		g.Engine, err = dialect.EngineOf(g.Source)
	}
	if err != nil {
		return g.SourcePlace.Errorf("source: %w", err)
	}
	return nil
}

func readReconnect(v *value) (delay connection.DelayStrategy, giveUpAfter int, err error) {
	section := struct {
		Strategy    string
		Delay       time.Duration
		MaxDelay    time.Duration `yaml:"max_delay"`
		GiveUpAfter int           `yaml:"give_up_after"`
	}{Strategy: "exponential", Delay: connection.DefaultDelay.Initial}
	if err := v.decode(&section); err != nil {
		return nil, 0, err
	}
	switch {
	case section.Delay <= 0:
		return nil, 0, v.placeOf("delay").Errorf("delay must be more than zero")
	case section.GiveUpAfter < 0:
		return nil, 0, v.placeOf("give_up_after").Errorf("give_up_after is a number of failures in a row, or 0 for never")
	case section.Strategy == "fixed" && section.MaxDelay != 0:
		return nil, 0, v.placeOf("max_delay").Errorf("a fixed delay does not grow: remove max_delay, or use the strategy exponential")
	case section.Strategy == "fixed":
		return connection.FixedDelay(section.Delay), section.GiveUpAfter, nil
	case section.Strategy != "exponential":
		return nil, 0, v.placeOf("strategy").Errorf("unknown strategy: %s", suggest(section.Strategy, []string{"exponential", "fixed"}))
	case section.MaxDelay != 0 && section.MaxDelay < section.Delay:
		return nil, 0, v.placeOf("max_delay").Errorf("max_delay must not be less than delay")
	}
	longest := cmp.Or(section.MaxDelay, max(section.Delay, connection.DefaultDelay.Max))
	return connection.ExponentialDelay{Initial: section.Delay, Max: longest}, section.GiveUpAfter, nil
}
