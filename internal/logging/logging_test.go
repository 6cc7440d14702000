package logging

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
)

type book []string

func (b *book) add(line string) { *b = append(*b, line) }

func TestEscapesStayTextInBothFormats(t *testing.T) {
	const hostile = "é\x1b[2J\n\u009b\u202e\x7f"
	var lines book
	for _, handler := range []slog.Handler{Text(lines.add, slog.LevelWarn), JSON(lines.add, slog.LevelWarn)} {
		log := slog.New(handler).With("table", hostile)
		log.Info("below the level")
		log.Warn(hostile, "error", errors.New(hostile), "took", 1500*time.Millisecond)
	}
	if len(lines) != 2 || strings.ContainsAny(strings.Join(lines, ""), hostile[2:3]+"\n\u009b\u202e\x7f") {
		t.Fatalf("%q", lines)
	}
	var record struct {
		Level, Msg, Table, Error string
		Took                     float64
	}
	if err := json.Unmarshal([]byte(lines[1]), &record); err != nil || record.Level != "WARN" || record.Took != 1.5 || record.Msg+record.Table+record.Error != strings.Repeat(hostile, 3) {
		t.Errorf("%+v, %v", record, err)
	}
}

func TestRepeatsAreCountedForEachLogger(t *testing.T) {
	var lines book
	throttle := NewThrottle(Text(lines.add, slog.LevelInfo), 2)
	log := slog.New(throttle)
	for i := range 50 {
		log.With("listener", "a").Warn("it failed", "try", i)
	}
	log.With("listener", "b").Warn("it failed")
	for range 3 {
		log.Info("news")
	}
	if err := throttle.Sweep(time.Now().Add(Window)); err != nil || len(lines) != 7 || !strings.HasSuffix(lines[6], "it failed listener=a try=49 repeats=48") {
		t.Fatalf("%q, %v", lines, err)
	}
	if log.With("listener", "a").Warn("it failed"); len(lines) != 8 {
		t.Errorf("a new window passes nothing: %q", lines)
	}
}

func TestAFloodOfDifferentMessagesIsBounded(t *testing.T) {
	var lines book
	throttle := NewThrottle(Text(lines.add, slog.LevelInfo), 1)
	now := time.Now()
	for i := range maxMessages + 100 {
		if err := throttle.Handle(t.Context(), slog.NewRecord(now, slog.LevelWarn, fmt.Sprint(i), 0)); err != nil {
			t.Fatal(err)
		}
	}
	if err := throttle.Sweep(now.Add(Window)); err != nil || len(lines) != maxMessages+2 || !strings.HasSuffix(lines[len(lines)-1], "repeats=99") {
		t.Errorf("%d lines, ending in %q; %v", len(lines), lines[len(lines)-1], err)
	}
}
