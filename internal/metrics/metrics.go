// Package metrics gives a node's status in Prometheus's format. It keeps no figures of its own,
// and its labels are names from the config or from fixed lists.
package metrics

import (
	"context"
	"net/http"
	"runtime"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sqlsync-io/sqlsync/internal/status"
)

const namespace = "sqlsync"

// Handler asks for the status at each scrape.
func Handler(report func(context.Context) status.Node) http.Handler {
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: namespace})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(process, scrape(report(r.Context())))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// scrape is a prometheus.Collector of one status.
type scrape status.Node

// Describe describes nothing, which leaves the checks to the gathering.
func (scrape) Describe(chan<- *prometheus.Desc) {}

func (s scrape) Collect(out chan<- prometheus.Metric) {
	health.send(out, float64(s.Health.Rank()))
	goroutines.send(out, float64(runtime.NumGoroutine()))
	sendAlarms(out, s.Alarms, "", "")
	for _, g := range s.Groups {
		sendAlarms(out, g.Alarms, g.Name, "")
		sendAll(out, groupFigures, g, g.Unmeasured, g.Name)
		if g.Active != "" {
			activeNode.send(out, 1, g.Name, g.Active)
		}
		for _, l := range g.Listeners {
			sendAlarms(out, l.Alarms, g.Name, l.Name)
			sendAll(out, listenerFigures, l, g.Unmeasured, g.Name, l.Name)
			for _, state := range states {
				listenerState.send(out, number(l.State == state), g.Name, l.Name, string(state))
			}
		}
	}
}

func sendAlarms(out chan<- prometheus.Metric, alarms []status.Alarm, group, listener string) {
	var sent []status.AlarmName
	for _, a := range alarms {
		if !slices.Contains(sent, a.Name) {
			sent = append(sent, a.Name)
			alarm.send(out, 1, group, listener, string(a.Name), string(a.Severity))
		}
	}
}

// sendAll leaves out what nobody has measured, since a zero would pass for good news.
func sendAll[T any](out chan<- prometheus.Metric, figures []figure[T], of T, unmeasured bool, labels ...string) {
	for _, f := range figures {
		if !unmeasured || f.always {
			f.send(out, f.value(of), labels...)
		}
	}
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
