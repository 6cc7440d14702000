// Package monitoring holds Prometheus rules and a Grafana dashboard. Its tests keep them, the
// metrics, the alarms and the manual in step.
package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/metrics"
	"github.com/sqlsync-io/sqlsync/internal/status"
	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

const manual = "../../docs/operations.md"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testdb.Promtool(t), args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

// found returns the first group of each match.
func found(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func exported() string {
	report := status.Node{
		Verdict: status.Verdict{Alarms: []status.Alarm{{Name: status.ReloadFailed}}},
		Groups:  []status.Group{{Name: "shop", Active: "a", Listeners: []status.Listener{{Name: "replica"}}}},
	}
	answer := httptest.NewRecorder()
	metrics.Handler(func(context.Context) status.Node { return report }).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

func TestPromtoolAcceptsConfigRulesAndMetrics(t *testing.T) {
	promtool(t, "", "check", "config", "prometheus.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
	promtool(t, exported(), "check", "metrics")
	for _, alert := range found(`- alert: (\w+)`, read(t, "alerts.yml")) {
		if !strings.Contains(read(t, "alerts_test.yml"), "alertname: "+alert+"\n        exp_alerts:") {
			t.Errorf("no test fires %s", alert)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read(t, "grafana.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatal("no panels:", err)
	}
	rules := "groups:\n- name: panels\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	path := filepath.Join(t.TempDir(), "panels.yml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "check", "rules", path)
}

func TestMetricsThatAreNamedAreExportedAndTheReverse(t *testing.T) {
	names := found(`# TYPE (\w+)`, exported())
	for path, pattern := range map[string]string{"alerts.yml": `(sqlsync_\w+)`, "grafana.json": `(sqlsync_\w+)`, manual: "`(sqlsync_\\w+)`"} {
		for _, name := range found(pattern, read(t, path)) {
			// Other systems may not tell a process's memory.
			if !slices.Contains(names, name) && (runtime.GOOS == "linux" || !strings.HasPrefix(name, "sqlsync_process_")) {
				t.Errorf("%s names %s, which is not exported", path, name)
			}
		}
	}
	for _, name := range names {
		if !strings.HasPrefix(name, "sqlsync_process_") && (!strings.HasPrefix(name, "sqlsync_") || !strings.Contains(read(t, manual), "`"+name+"`")) {
			t.Errorf("%s is not in the manual, or lacks the prefix", name)
		}
	}
}

func TestEachAlarmHasOneRuleAndOneEntryOfItsSeverity(t *testing.T) {
	var want, ruled []string
	for _, name := range status.AlarmNames() {
		want = append(want, string(name)+" "+string(name.Severity()))
	}
	for rule := range strings.SplitSeq(read(t, "alerts.yml"), "- alert:") {
		severity := status.Warning
		if strings.Contains(rule, "severity: critical") {
			severity = status.Failing
		}
		for _, names := range found(`alarm=~"(.*?)"`, rule) {
			for name := range strings.SplitSeq(names, "|") {
				ruled = append(ruled, name+" "+string(severity))
			}
		}
	}
	entries := found(`(?m)^#### (\w+\n\n\w+)\. \S`, read(t, manual))
	for i, entry := range entries {
		entries[i] = strings.ToLower(strings.Join(strings.Fields(entry), " "))
	}
	for what, got := range map[string][]string{"the rules": ruled, "the manual": entries} {
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s cover\n%q, but the alarms are\n%q", what, got, want)
		}
	}
}
