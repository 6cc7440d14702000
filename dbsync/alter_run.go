package dbsync

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/schema"
	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// alteration runs the statements for one change to a table.
type alteration struct {
	*Synchronizer
	table event.TableName
	cause string
	// holds leaves all statements to the operator.
	holds bool
	done  []string
}

// provide makes the types and labels that a table needs.
func (a *alteration) provide(ctx context.Context, objects []event.Object, labels []schema.Statement) error {
	var statements []schema.Statement
	for _, object := range objects {
		statements = append(statements, schema.Statement{SQL: object.Create, If: "SELECT 1 WHERE NOT (" + object.Exists + ")"})
	}
	return a.run(ctx, append(statements, labels...))
}

func (a *alteration) run(ctx context.Context, statements []schema.Statement) error {
	var awaited, skipped []string
	for _, statement := range statements {
		if statement.If != "" {
			if needed, err := yieldsRow(ctx, a.sessions.main, statement.If); err != nil {
				return a.refused(classify(a.db, err), statement.SQL)
			} else if !needed {
				continue
			}
		}
		switch {
		case statement.Obstacle != "":
			return a.await(statement.Obstacle, append(awaited, statement.SQL)...)
		case a.holds && statement.Optional:
			skipped = append(skipped, statement.SQL)
		case a.holds:
			awaited = append(awaited, statement.SQL)
		default:
			if err := a.exec(ctx, statement); err != nil {
				return err
			}
		}
	}
	if awaited != nil {
		return a.await("schema is hold", awaited...)
	}
	for _, statement := range skipped {
		a.leaveOut(errors.New("schema is hold"), statement)
	}
	return nil
}

func (a *alteration) runSQL(ctx context.Context, statement string) error {
	return a.run(ctx, []schema.Statement{{SQL: statement}})
}

func (a *alteration) exec(ctx context.Context, statement schema.Statement) error {
	switch err := a.alter(ctx, statement.SQL); {
	case err == nil:
		a.done = append(a.done, statement.SQL)
	case statement.Optional && isRefusal(err):
		a.leaveOut(err, statement.SQL)
	default:
		return a.refused(err, statement.SQL)
	}
	return nil
}

// isRefusal reports whether the target answered a statement with an error.
func isRefusal(err error) bool { return isBadData(err) || failed(err, target.Refused) }

func (a *alteration) leaveOut(cause error, statement string) {
	a.log.Warn("not carried over", "table", a.table.String(), "what", fmt.Sprintf("%v; to have it, run: %s", cause, statement))
}

// refused does not wrap the target's error, which is not one of a transaction's rows.
func (a *alteration) refused(err error, statement string) error {
	if !isRefusal(err) {
		return err
	}
	return a.await("the target refuses to follow: "+err.Error(), statement)
}

func (a *alteration) await(obstacle string, statements ...string) error {
	return fmt.Errorf("source table %s %s, and %s. The listener goes on once this has been run on the target: %w",
		a.table, a.cause, obstacle, script(statements))
}

func script(statements []string) finding.SQL {
	return finding.SQL(strings.Join(statements, "; ") + ";")
}

func (a *alteration) report() {
	if len(a.done) > 0 {
		a.log.Info("followed a schema change", "table", a.table.String(), "change", a.cause, "statements", strings.Join(a.done, "; "))
	}
}
