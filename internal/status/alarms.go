package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The alarms of a node or of the cluster as a whole.
const (
	ReloadFailed       AlarmName = "reload_failed"
	ConfigMismatch     AlarmName = "config_mismatch"
	PeerMissing        AlarmName = "peer_missing"
	NoGroups           AlarmName = "no_groups"
	GroupNotConfigured AlarmName = "group_not_configured"
)

// The alarms of a group.
const (
	NoActiveNode   AlarmName = "no_active_node"
	NotRedundant   AlarmName = "not_redundant"
	MemberTrouble  AlarmName = "member_trouble"
	SourceStarting AlarmName = "source_starting"
	SourceDown     AlarmName = "source_down"
	SourceFailed   AlarmName = "source_failed"
	SourceSilent   AlarmName = "source_silent"
	CaptureBehind  AlarmName = "capture_behind"
	SourceLogLarge AlarmName = "source_log_large"
	BacklogGivenUp AlarmName = "backlog_given_up"
	QueuePaused    AlarmName = "queue_paused"
	QueueFilling   AlarmName = "queue_filling"
	DiskLow        AlarmName = "disk_low"
)

// The alarms of a listener.
const (
	ListenerHolding       AlarmName = "listener_holding"
	ListenerFailed        AlarmName = "listener_failed"
	ListenerStopped       AlarmName = "listener_stopped"
	ListenerNotConfigured AlarmName = "listener_not_configured"
	ListenerBehind        AlarmName = "listener_behind"
	CopyStalled           AlarmName = "copy_stalled"
	LettersParked         AlarmName = "dead_letters"
)

// listenerMark stands in a remedy for the listener's full name.
const listenerMark = "GROUP/NAME"

type alarmKind struct {
	severity    Health
	remedy      string
	unannounced bool
}

var alarmKinds = map[AlarmName]alarmKind{
	ReloadFailed:       {severity: Warning, remedy: "mend the config file, and run: sqlsync reload"},
	ConfigMismatch:     {severity: Warning, remedy: "copy one groups section to all members, and run: sqlsync reload"},
	PeerMissing:        {severity: Warning, remedy: "start that member, or take it out of cluster.peers"},
	NoGroups:           {severity: Failing, remedy: "start a member whose config defines the groups"},
	GroupNotConfigured: {severity: Warning, remedy: "put the group back into the config, or tear it down"},

	NoActiveNode:   {severity: Failing, remedy: "see that an eligible member and the arbiter are up: sqlsync members"},
	NotRedundant:   {severity: Warning, remedy: "start another eligible member, or let the standby catch up: sqlsync members"},
	MemberTrouble:  {severity: Warning, remedy: "read that member's log, and see that it reaches the arbiter and the other members"},
	SourceStarting: {severity: Warning, remedy: "wait; if this lasts, the log says what capture is waiting for"},
	SourceDown:     {severity: Failing, remedy: "mend what the message names; capture retries by itself. sqlsync check tests the source"},
	SourceFailed:   {severity: Failing, remedy: "do what the message says, then restart the node, or run sqlsync listener start for any of the group's listeners"},
	SourceSilent:   {severity: Failing, remedy: "see whether the source is frozen, overloaded or out of connections", unannounced: true},
	CaptureBehind:  {severity: Warning, remedy: "wait while the lag falls; if it rises, look for a huge transaction, or a slow source, network or queue disk", unannounced: true},
	SourceLogLarge: {severity: Warning, remedy: "mend the group's other alarms, or end old transactions on the source, before its disk fills", unannounced: true},
	BacklogGivenUp: {severity: Warning, remedy: "let the copies finish, and resync any listener that holds"},
	QueuePaused:    {severity: Failing, remedy: "mend or remove the listener that is behind, free disk space, or raise max_queue_disk"},
	QueueFilling:   {severity: Warning, remedy: "mend or remove the listener that is behind, or raise max_queue_disk"},
	DiskLow:        {severity: Warning, remedy: "free space on the data directory's disk, or mend the listener that is behind", unannounced: true},

	ListenerHolding:       {severity: Failing, remedy: "mend what the message names; the listener keeps its place, and retries by itself"},
	ListenerFailed:        {severity: Failing, remedy: "do what the message says, then run: sqlsync listener start " + listenerMark},
	ListenerStopped:       {severity: Warning, remedy: "run: sqlsync listener start " + listenerMark},
	ListenerNotConfigured: {severity: Warning, remedy: "put it back into the config, or run: sqlsync listener remove " + listenerMark},
	ListenerBehind:        {severity: Warning, remedy: "wait while the lag falls; if it rises, look for locks or load on the listener's target"},
	CopyStalled:           {severity: Warning, remedy: "wait if a large index is being built; otherwise look for locks or old transactions on source and target"},
	LettersParked:         {severity: Warning, remedy: "mend the cause, and replay or discard them; to see them, run: sqlsync dead-letters list " + listenerMark},
}

// AlarmNames lists all alarms, in order of their names.
func AlarmNames() []AlarmName { return slices.Sorted(maps.Keys(alarmKinds)) }

// Severity is the health of what has the alarm.
func (n AlarmName) Severity() Health { return alarmKinds[n].severity }

// Remedy says what to do about an alarm that is not a listener's.
func (n AlarmName) Remedy() string { return alarmKinds[n].remedy }

// RemedyFor says what to do about a listener's alarm.
func (n AlarmName) RemedyFor(group, listener string) string {
	return strings.ReplaceAll(n.Remedy(), listenerMark, group+"/"+listener)
}

// Unannounced reports whether nothing else logs the alarm's cause.
func (n AlarmName) Unannounced() bool { return alarmKinds[n].unannounced }

// Alarms is all that is wrong with one thing.
type Alarms []Alarm

// Add raises an alarm.
func (all *Alarms) Add(name AlarmName, format string, args ...any) {
	*all = append(*all, Alarm{Name: name, Severity: name.Severity(), Message: fmt.Sprintf(format, args...), Remedy: name.Remedy()})
}

// Messages leaves out names and remedies.
func (all Alarms) Messages() (messages []string) {
	for _, alarm := range all {
		messages = append(messages, alarm.Message)
	}
	return messages
}
