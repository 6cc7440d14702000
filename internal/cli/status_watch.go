package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sqlsync-io/sqlsync/connection"
	"github.com/sqlsync-io/sqlsync/internal/plain"
	"github.com/sqlsync-io/sqlsync/internal/status"
)

const (
	watchEvery = time.Second
	// watchPatience keeps a frozen node's last good status from staying on the screen.
	watchPatience = 4 * time.Second
	cursorHome    = "\x1b[H"
	eraseBelow    = "\x1b[J"
)

// unanswered stands in a watch for a status that did not come.
type unanswered struct {
	Time   time.Time     `json:"time"`
	Health status.Health `json:"health"`
	Error  string        `json:"error"`
}

// watch shows the status until a signal comes. It outlasts a node that is away.
func (v statusView) watch(ctx context.Context, ask func(context.Context) (status.Node, error)) error {
	ctx, release := signal.NotifyContext(ctx, stopSignals...)
	defer release()
	for {
		patient, cancel := context.WithTimeout(ctx, watchPatience)
		report, failure := ask(patient)
		if cancel(); ctx.Err() != nil {
			return nil
		}
		var err error
		switch {
		case v.json && failure != nil:
			err = sayJSON(unanswered{time.Now(), status.Failing, failure.Error()})
		case v.json:
			err = sayJSON(report)
		case failure != nil:
			err = showFrame(plain.Lines(fmt.Sprintf("%s, as of %s: %v", healthText(status.Failing), time.Now().Format(time.DateTime), failure)) + "\n")
		default:
			err = showFrame(v.text(report))
		}
		if v.earlier = &report; err != nil || connection.Sleep(ctx, watchEvery) != nil {
			return err
		}
	}
}

// showFrame replaces what a terminal shows. Anything else gets one frame after another.
func showFrame(text string) error {
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && isTerminal(os.Stdout) {
		text = cursorHome + eraseBelow + fitted(text, width, height)
	} else {
		text += "\n"
	}
	_, err := fmt.Print(text)
	return err
}

// fitted keeps the first lines, which matter most, from scrolling away.
func fitted(text string, width, height int) string {
	var kept strings.Builder
	rows := 0
	for line := range strings.Lines(text) {
		if rows += 1 + (len([]rune(line))-2)/max(width, 1); rows > height-2 && min(width, height) > 0 {
			return kept.String() + "…\n"
		}
		kept.WriteString(line)
	}
	return text
}

// rate is how fast a listener has taken events since the earlier status, or "" if that cannot be told.
func (v statusView) rate(now status.Node, group string, l status.Listener) string {
	if v.earlier == nil || !now.Time.After(v.earlier.Time) {
		return ""
	}
	for _, g := range v.earlier.Groups {
		for _, was := range g.Listeners {
			if g.Name == group && !g.Unmeasured && was.Name == l.Name && was.DeliveredEvents <= l.DeliveredEvents {
				return " (" + count(uint64(float64(l.DeliveredEvents-was.DeliveredEvents)/now.Time.Sub(v.earlier.Time).Seconds()+0.5)) + "/s)"
			}
		}
	}
	return ""
}
