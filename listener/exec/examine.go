package exec

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/listener/internal/outlet"
)

// Examine implements listener.Examiner. It looks for the program, and does not start it.
func (r *runner) Examine(context.Context, []*event.Table) error {
	name := r.program.command[0]
	if strings.Contains(name, "/") {
		name = outlet.Path(r.program.dir, name)
	}
	if _, err := exec.LookPath(name); err != nil {
		return fmt.Errorf("cannot start the child: %w: check params.command", err)
	}
	return nil
}
