package cli

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"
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
