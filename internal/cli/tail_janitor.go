package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/internal/config"
)

// A killed tail would leave its source keeping changes for ever. So it starts a janitor: a child
// that waits for its input to end, as that does however the tail dies, and then cleans up.

const (
	janitorFlag = "janitor"
	// deathTakes lets a dying tail close its other files, and so give up its directory.
	deathTakes = 200 * time.Millisecond
)

// janitorOrders go through a pipe, since other users can see a program's arguments.
type janitorOrders struct{ Dir, Source, KeyFile string }

// startJanitor returns what ends the janitor before it has done anything.
func startJanitor(options config.Sync) (dismiss func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "tail", "--"+janitorFlag)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, ownSession()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	dismiss = func() { _, _ = cmd.Process.Kill(), cmd.Wait() } // it has nothing to report
	if err := json.NewEncoder(input).Encode(janitorOrders{options.Node.DataDir, options.Source, options.KeyFile}); err != nil {
		dismiss()
		return nil, err
	}
	return dismiss, nil
}

func (t *tail) serveAsJanitor() error {
	var orders janitorOrders
	text, err := io.ReadAll(os.Stdin)
	if errors.Join(err, json.Unmarshal(text, &orders)) != nil || !strings.HasPrefix(filepath.Base(orders.Dir), tailDirPrefix) {
		return usageError(t.cmd, "--%s is for tail's own use", janitorFlag)
	}
	cfg, err := config.Sync{Node: config.Node{DataDir: orders.Dir, HTTP: config.HTTPOff}, Source: orders.Source, KeyFile: orders.KeyFile}.Config()
	if err != nil {
		return err
	}
	time.Sleep(deathTakes)
	return t.cleanUp(cfg)
}
