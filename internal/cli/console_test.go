package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/status"
)

func TestStatusEscapesWhatWouldSteerATerminal(t *testing.T) {
	const hostile = "é\x1b[2J\r\t\u009b\u202e"
	text := statusView{tables: true}.text(status.Node{Groups: []status.Group{{
		Name: "shop", Source: status.Source{Name: hostile},
		Listeners: []status.Listener{{
			Name: "replica", Tables: []status.Table{{Name: hostile}}, LastError: &status.PastError{Message: hostile},
			Verdict: status.Verdict{Alarms: []status.Alarm{{Message: "table " + hostile + "\nrun this", Remedy: hostile}}},
		}},
	}}})
	if strings.Count(text, `é\x1b[2J\r\t\u009b\u202e`) != 5 || !strings.Contains(text, "\n  run this") {
		t.Errorf("%q", text)
	}
}

func TestBarShowsAPercentageOnlyOfACredibleEstimate(t *testing.T) {
	var bar copyBar
	for _, c := range []struct {
		rows, estimate int64
		percentage     string
	}{{500, 0, ""}, {500, 999, "50%"}, {1050, 999, "99%"}, {5000, 999, ""}, {5000, 19999, "25%"}} {
		line := bar.render(status.Copy{Tables: 2, TablesDone: 1, Rows: c.rows, EstimatedRows: c.estimate})
		if !strings.Contains(line, "copying: 1/2 tables") || regexp.MustCompile(`\d+%`).FindString(line) != c.percentage {
			t.Errorf("%+v: %q", c, line)
		}
	}
}
