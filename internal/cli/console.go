package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/sqlsync-io/sqlsync/internal/plain"
)

const eraseLine = "\r\x1b[K"

// console is standard error. On a terminal, it keeps a progress bar below the lines that it prints.
type console struct {
	file     *os.File
	terminal bool

	mu  sync.Mutex
	bar string
}

func newConsole(file *os.File) *console {
	return &console{file: file, terminal: isTerminal(file)}
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (c *console) println(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw(line+"\n", c.bar)
}

// showBar replaces the bar. An empty one removes it.
func (c *console) showBar(bar string) {
	// A bar that wraps could not be erased.
	if width, _, _ := term.GetSize(int(c.file.Fd())); width > 0 && len([]rune(bar)) >= width {
		bar = string([]rune(bar)[:width-1])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if bar != c.bar {
		c.draw("", bar)
	}
}

func (c *console) draw(text, bar string) {
	if c.bar != "" {
		text = eraseLine + text
	}
	c.bar = bar
	_, _ = io.WriteString(c.file, text+bar) // there is nowhere else to report it
}

// logHandler prints a record as one line: time, level, message, then key=value pairs.
type logHandler struct {
	console       *console
	prefix, attrs string
}

func (logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	line := r.Time.Format(time.DateTime) + " " + r.Level.String() + " " + r.Message + h.attrs
	for attr := range r.Attrs {
		line += h.format(attr)
	}
	h.console.println(plain.Line(line))
	return nil
}

func (h logHandler) format(attr slog.Attr) string {
	value := attr.Value.Resolve().String()
	if value == "" || strings.ContainsAny(value, " =") {
		value = strconv.Quote(value)
	}
	return " " + h.prefix + attr.Key + "=" + value
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += h.format(attr)
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}
