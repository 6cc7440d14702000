package config

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

const defaultQueueDisk = 10 << 30

// The least that a queue can work with.
const (
	minQueueDisk   = 16 << 20
	minQueueMemory = 1 << 20
)

// minSourceLag is one segment of PostgreSQL's log. It also catches a limit that was meant as a time.
const minSourceLag = 16 << 20

type groupSection struct {
	Source         *value        `doc:"The URL of the database whose changes are captured, or a map for another kind of source." shape:"source" required:"true"`
	Listeners      *value        `doc:"What the changes are delivered to, by name." shape:"listeners"`
	Subscribers    *value        `doc:"What subscribers may see. Without it there are none." shape:"subscribers"`
	Reconnect      *value        `doc:"How the source and the listeners are retried." shape:"reconnect"`
	MaxQueueDisk   size          `yaml:"max_queue_disk" doc:"The size of queue at which capture pauses."`
	MaxQueueMemory size          `yaml:"max_queue_memory" doc:"How much of the newest changes is served from memory."`
	MaxSourceLag   size          `yaml:"max_source_lag" doc:"The size of log past which the source's backlog is given up. By default never."`
	Retention      time.Duration `doc:"How long delivered events are kept, for rewinds and subscribers."`
	Placement      placement     `yaml:",inline"`
}

var groupDefaults = groupSection{MaxQueueDisk: defaultQueueDisk, MaxQueueMemory: DefaultQueueMemory}

// group leaves out the listeners that have a mistake.
func (r reading) group(v *value) (g Group, _ error) {
	section := groupDefaults
	badKeys := v.decode(&section)
	g = Group{
		Name: v.key, Dir: r.dir, Keys: r.keys, SourcePlace: v.placeOf("source"), tablePlaces: map[string]Place{},
		MaxQueueDisk: int64(section.MaxQueueDisk), MaxQueueMemory: int64(section.MaxQueueMemory),
		MaxSourceLag: int64(section.MaxSourceLag), Retention: section.Retention,
	}
	var badSource, badReconnect, badListeners, badSubscribers error
	// A key that is missing may be the one that is misspelled.
	if section.Source != nil || badKeys == nil {
		badSource = g.readSource(section.Source)
	}
	badPlacement := g.place(v, section.Placement, r.clustered)
	g.Delay, g.GiveUpAfter, badReconnect = readReconnect(section.Reconnect)
	if section.Listeners != nil && !section.Listeners.isEmpty() || section.Subscribers == nil && badKeys == nil {
		badListeners = readNamed(v, "listeners", func(v *value) error {
			l, err := r.listener(v, &g)
			if err == nil {
				g.Listeners = append(g.Listeners, l)
			}
			return err
		})
	}
	g.Subscribers, badSubscribers = g.readSubscribers(section.Subscribers)
	return g, errors.Join(badKeys, g.checkLimits(v), badSource, badPlacement, badReconnect, badListeners, badSubscribers)
}

func (g *Group) checkLimits(v *value) error {
	var found []error
	if g.MaxQueueDisk < minQueueDisk {
		found = append(found, v.placeOf("max_queue_disk").Errorf("max_queue_disk must be at least %s", humanize.IBytes(minQueueDisk)))
	}
	if g.MaxQueueMemory < minQueueMemory {
		found = append(found, v.placeOf("max_queue_memory").Errorf("max_queue_memory must be at least %s", humanize.IBytes(minQueueMemory)))
	}
	if lag := v.child("max_source_lag"); g.MaxSourceLag != 0 && (g.MaxSourceLag < minSourceLag || strings.HasSuffix(lag.text, "m")) {
		found = append(found, lag.Errorf("max_source_lag is a size of log, not a time: write at least %s, as in 500MB or 20GiB", humanize.IBytes(minSourceLag)))
	}
	return errors.Join(found...)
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
	if g.Source, err = reveal(g.Keys, strings.TrimSpace(url)); err == nil {
		g.Engine, err = dialect.EngineOf(g.Source)
	}
	if err != nil {
		return g.SourcePlace.Errorf("source: %w", err)
	}
	return nil
}

type reconnectSection struct {
	Strategy    strategy      `doc:"Whether the delay doubles after each failure."`
	Delay       time.Duration `doc:"The first delay."`
	MaxDelay    time.Duration `yaml:"max_delay" doc:"The longest delay of the exponential strategy."`
	GiveUpAfter int           `yaml:"give_up_after" doc:"The failures in a row after which a connection is dead. By default never."`
}

var reconnectDefaults = reconnectSection{Strategy: "exponential", Delay: connection.DefaultDelay.Initial}

type strategy string

func (strategy) choices() []string { return []string{"exponential", "fixed"} }

func readReconnect(v *value) (delay connection.DelayStrategy, giveUpAfter int, err error) {
	section := reconnectDefaults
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
	case section.MaxDelay != 0 && section.MaxDelay < section.Delay:
		return nil, 0, v.placeOf("max_delay").Errorf("max_delay must not be less than delay")
	}
	longest := cmp.Or(section.MaxDelay, max(section.Delay, connection.DefaultDelay.Max))
	return connection.ExponentialDelay{Initial: section.Delay, Max: longest}, section.GiveUpAfter, nil
}
