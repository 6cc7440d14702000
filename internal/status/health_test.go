package status

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/dispatch"
)

func TestEachTroubleRaisesItsAlarmAlone(t *testing.T) {
	type G = *Group
	type L = *Listener
	for i, c := range []struct {
		want  AlarmName
		spoil func(G, L)
	}{
		{"", func(G, L) {}},
		{"", func(_ G, l L) { l.State, l.LagSeconds, l.Copy.Tables = dispatch.Copying, 900, 2 }},
		{"", func(g G, _ L) { g.Queue.DiskBytes, g.Queue.MaxDiskBytes = 100, 100 }}, // retained, but delivered
		{NoActiveNode, func(g G, l L) { g.Unmeasured, l.State = true, dispatch.Holding }},
		{NotRedundant, func(g G, _ L) { g.WantsStandby, g.Problems = true, []string{NoStandby} }},
		{NotRedundant, func(g G, _ L) { g.WantsStandby, g.Standby = true, "b" }},
		{MemberTrouble, func(g G, _ L) { g.Problems = []string{"on node b: why"} }},
		{SourceStarting, func(g G, _ L) { g.Source.Connection = connection.Undefined }},
		{SourceDown, func(g G, _ L) { g.Source.Connection, g.Source.Error = connection.Polling, "why" }},
		{SourceFailed, func(g G, _ L) { g.Source.Connection, g.Source.Error = connection.Dead, "why" }},
		{SourceSilent, func(g G, _ L) { g.Source.Silence = "why" }},
		{CaptureBehind, func(g G, _ L) { g.Source.LagSeconds = 31 }},
		{SourceLogLarge, func(g G, _ L) { g.Source.RetainedBytes = 5 << 30 }},
		{SourceLogLarge, func(g G, _ L) { g.Source.RetainedBytes, g.Source.MaxLagBytes = 80, 100 }},
		{BacklogGivenUp, func(g G, _ L) { g.Source.GivenUp, g.Problems = "why", []string{"why"} }},
		{QueuePaused, func(g G, _ L) { g.Queue.Paused = true }},
		{QueueFilling, func(g G, _ L) { g.Queue.Bytes, g.Queue.MaxDiskBytes = 80, 100 }},
		{DiskLow, func(g G, _ L) { g.Queue.FreeBytes = 100 << 20 }},
		{ListenerHolding, func(_ G, l L) { l.State, l.Error, l.LagSeconds = dispatch.Holding, "why", 99 }},
		{ListenerFailed, func(_ G, l L) { l.State, l.Connection = dispatch.Holding, connection.Dead }},
		{ListenerStopped, func(_ G, l L) { l.State = dispatch.Stopped }},
		{ListenerNotConfigured, func(_ G, l L) { l.State, l.Type = dispatch.Stopped, "" }},
		{ListenerBehind, func(_ G, l L) { l.LagSeconds = 31 }},
		{ListenerBehind, func(_ G, l L) { l.Alert = "why" }},
		{CopyStalled, func(_ G, l L) { l.State, l.Copy = dispatch.Copying, Copy{Tables: 1, IdleSeconds: 301} }},
		{CopyStalled, func(_ G, l L) { l.Copy = Copy{Tables: 1, IdleSeconds: 301} }}, // beside the stream
		{LettersParked, func(_ G, l L) { l.DeadLetters = 1 }},
	} {
		s := Node{Groups: []Group{{
			Name: "shop", Source: Source{Connection: connection.Alive}, Queue: Queue{FreeBytes: 1 << 30},
			Listeners: []Listener{{Name: "replica", Type: "dbsync", State: dispatch.Running, Connection: connection.Alive, LagLimitSeconds: 30}},
		}}}
		g, l := &s.Groups[0], &s.Groups[0].Listeners[0]
		c.spoil(g, l)
		s = Assess(s, nil)
		alarms, health := append(g.Alarms, l.Alarms...), OK
		if c.want != "" {
			if len(alarms) != 1 || alarms[0].Name != c.want || alarms[0].Message == "" || alarms[0].Remedy == "" || strings.Contains(alarms[0].Remedy, listenerMark) {
				t.Errorf("case %d: got %+v, want %s", i, alarms, c.want)
			}
			health = c.want.Severity()
		}
		if s.Health != health || g.Health != health || health == Failing && l.Health != Failing {
			t.Errorf("case %d: node, group and listener are %s, %s and %s, want %s", i, s.Health, g.Health, l.Health, health)
		}
	}
}
