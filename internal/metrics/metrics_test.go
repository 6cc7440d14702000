package metrics

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/status"
)

func TestUnmeasuredFiguresAndFreeTextAreLeftOut(t *testing.T) {
	trouble := status.Alarm{Name: status.MemberTrouble, Severity: status.Warning, Message: "private", Remedy: "private"}
	report := status.Node{Groups: []status.Group{{
		Name: "lost", Unmeasured: true, Verdict: status.Verdict{Health: status.Failing, Alarms: []status.Alarm{trouble, trouble}},
		Source:    status.Source{Name: "private", Error: "private"},
		Listeners: []status.Listener{{Name: "l", LagSeconds: 7, Tables: []status.Table{{Name: "private"}}}},
	}}}
	answer := httptest.NewRecorder()
	Handler(func(context.Context) status.Node { return report }).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for text, want := range map[string]int{
		`sqlsync_alarm{alarm="member_trouble",group="lost",listener="",severity="warning"} 1`: 1,
		`sqlsync_group_health{group="lost"} 2`:                                                1,
		`sqlsync_listener_lag_seconds{group="lost",listener="l"} 7`:                           1,
		"sqlsync_listener_queued_events":                                                      0,
		"sqlsync_source_retained_bytes":                                                       0,
		"private":                                                                             0,
	} {
		if got := strings.Count(answer.Body.String(), text); got != want {
			t.Errorf("%s comes %d times, want %d, in:\n%s", text, got, want, answer.Body)
		}
	}
}
