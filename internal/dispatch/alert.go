package dispatch

import (
	"context"
	"fmt"
	"time"
)

// alert returns the alert for a lag, or "".
func (d *Dispatcher) alert(lag time.Duration) string {
	if d.AlertThreshold == 0 || lag <= d.AlertThreshold {
		return ""
	}
	return fmt.Sprintf("the oldest queued event has waited %s, and alert_threshold is %s", lag.Round(time.Millisecond*100), d.AlertThreshold)
}

// watchLag logs alerts. It has a goroutine of its own, since the dispatcher's may be the one stuck.
func (d *Dispatcher) watchLag(ctx context.Context) {
	ticker := time.NewTicker(min(max(d.AlertThreshold/4, 10*time.Millisecond), time.Second))
	defer ticker.Stop()
	var warnedAt time.Time
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		switch s := d.Status(); {
		case s.Alert != "" && time.Since(warnedAt) >= warnEvery:
			warnedAt = time.Now()
			d.Log.Warn("alert: "+s.Alert, "queued_events", s.QueuedEvents)
		case s.Alert == "" && !warnedAt.IsZero():
			warnedAt = time.Time{}
			d.Log.Info("the alert is over")
		}
	}
}
