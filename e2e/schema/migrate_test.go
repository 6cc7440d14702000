package schema

import (
	"strings"
	"testing"
)

// migrations runs a test twice in each direction: beside sqlsync, and while it is down. Its migrate
// commits each of the statements, which "; " divides, by itself, and returns the log of what made the
// target equal to the source again.
func migrations(t *testing.T, all []direction, setup string, test func(p *pair, migrate func(statements string) string)) {
	t.Parallel()
	for _, down := range []bool{false, true} {
		t.Run(map[bool]string{false: "live", true: "while down"}[down], func(t *testing.T) {
			inDirections(t, all, func(p *pair) {
				p.Source.Exec(p, setup)
				p.Follow()
				if down {
					p.Process.Kill()
				}
				test(p, func(statements string) string {
					p.Helper()
					logged := len(p.Process.Log())
					for statement := range strings.SplitSeq(statements, "; ") {
						p.Source.Exec(p, statement)
					}
					if down {
						return p.CatchUp().Stderr
					}
					p.Process.Wait(p)
					p.Equal()
					return p.Process.Log()[logged:]
				})
			})
		})
	}
}
