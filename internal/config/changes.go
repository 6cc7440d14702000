package config

import (
	"maps"
	"slices"
)

// FixedChanges names the settings that differ in the next configuration, and take a restart.
func (c *Config) FixedChanges(next *Config) []string {
	a, b := c.Node, next.Node
	changed := map[string]bool{
		"node.name":           a.Name != b.Name,
		"node.data_dir":       a.DataDir != b.DataDir,
		"node.http":           a.HTTP != b.HTTP,
		"node.http_token":     a.HTTPToken != b.HTTPToken,
		"node.http_cert":      a.HTTPCert != b.HTTPCert,
		"node.http_key":       a.HTTPKey != b.HTTPKey,
		"node.http_advertise": a.HTTPAdvertise != b.HTTPAdvertise,
		"node.encrypt_queue":  a.EncryptQueue != b.EncryptQueue,
		"node.server_groups":  !slices.Equal(a.ServerGroups, b.ServerGroups),
		"node.host_data":      a.HostData != b.HostData,
		"the cluster section": (c.Cluster == nil) != (next.Cluster == nil),
	}
	if a, b := c.Cluster, next.Cluster; a != nil && b != nil {
		changed["cluster.name"] = a.Name != b.Name
		changed["cluster.bind"] = a.Bind != b.Bind
		changed["cluster.advertise"] = a.Advertise != b.Advertise
		changed["cluster.peers"] = !slices.Equal(a.Peers, b.Peers)
		changed["cluster.key and cluster.other_keys"] = !a.keys.Equal(b.keys)
	}
	for _, was := range c.Groups {
		if g := next.Groups.Named(was.Name); g != nil {
			// Members that reload at different moments would look for the lease in different places.
			changed["groups."+g.Name+".arbiter"] = c.Cluster != nil && was.Arbiter != g.Arbiter
			changed["the kind of groups."+g.Name+".source"] = was.Kind() != g.Kind()
		}
	}
	return marked(changed)
}

// ReopeningChanges names the settings that differ in a group's next definition, and for which it
// must be opened again.
func (g Group) ReopeningChanges(next Group) []string {
	return marked(map[string]bool{
		"source":           !g.SameSource(next),
		"max_queue_disk":   g.MaxQueueDisk != next.MaxQueueDisk,
		"max_queue_memory": g.MaxQueueMemory != next.MaxQueueMemory,
		"max_source_lag":   g.MaxSourceLag != next.MaxSourceLag,
		"retention":        g.Retention != next.Retention,
		"reconnect":        g.Delay != next.Delay || g.GiveUpAfter != next.GiveUpAfter,
		"server_group":     g.ServerGroup != next.ServerGroup,
		"redundancy":       g.Redundancy != next.Redundancy,
		"subscribers":      (g.Subscribers == nil) != (next.Subscribers == nil),
		"key":              !g.Keys.Equal(next.Keys),
	})
}

func marked(changed map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(changed)), func(name string) bool { return !changed[name] })
}
