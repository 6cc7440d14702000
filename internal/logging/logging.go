// Package logging writes logs as text or JSON, one line to a record, and throttles repeats.
package logging

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/plain"
)

// Lines is an io.Writer that is called with each line, as a log.Logger or a slog handler writes it.
type Lines func(line string)

func (f Lines) Write(line []byte) (int, error) {
	f(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// JSON writes each record as an object with time, level, msg and its attributes. Durations are in seconds.
func JSON(out Lines, level slog.Leveler) slog.Handler {
	escaped := Lines(func(line string) { out(string(plain.JSON([]byte(line)))) })
	return slog.NewJSONHandler(escaped, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch value := attr.Value; value.Kind() {
		case slog.KindDuration:
			return slog.Float64(attr.Key, value.Duration().Seconds())
		case slog.KindAny: // as in text, which never spells out a struct that has a String method
			return slog.String(attr.Key, value.String())
		}
		return attr
	}})
}

// Text writes each record for people: time, level, message, then key=value pairs.
func Text(out Lines, level slog.Leveler) slog.Handler { return text{out: out, level: level} }

type text struct {
	out           Lines
	level         slog.Leveler
	prefix, attrs string
}

func (h text) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h text) Handle(_ context.Context, r slog.Record) error {
	line := r.Time.Format(time.DateTime) + " " + r.Level.String() + " " + r.Message + h.attrs
	for attr := range r.Attrs {
		line += h.format(attr)
	}
	h.out(plain.Line(line))
	return nil
}

func (h text) format(attr slog.Attr) string {
	value := attr.Value.Resolve().String()
	if value == "" || strings.ContainsAny(value, " =") {
		value = strconv.Quote(value)
	}
	return " " + h.prefix + attr.Key + "=" + value
}

func (h text) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += h.format(attr)
	}
	return h
}

func (h text) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}
