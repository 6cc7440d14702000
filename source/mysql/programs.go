package mysql

import (
	"context"
	"strings"

	"github.com/sqlsync-io/sqlsync/internal/dialect/mysql"
	"github.com/sqlsync-io/sqlsync/source/mysql/internal/statement"
)

// program is what a write to a name, or a call of it, sets off: a view, triggers or a routine.
type program struct {
	routine bool
	// hidden is set if the user may not read its body.
	hidden   bool
	mentions []statement.Name
}

// programs holds today's programs, as far as the user can see them, by name in lower case.
type programs map[statement.Name]program

func lowerCase(name statement.Name) statement.Name {
	return statement.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
}

func readPrograms(ctx context.Context, conn *mysql.Conn) (programs, error) {
	found := programs{}
	for _, kind := range []struct {
		query   string
		routine bool
	}{
		{"SELECT TABLE_SCHEMA, TABLE_NAME, VIEW_DEFINITION FROM information_schema.VIEWS", false},
		{"SELECT EVENT_OBJECT_SCHEMA, EVENT_OBJECT_TABLE, ACTION_STATEMENT FROM information_schema.TRIGGERS", false},
		{"SELECT ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_DEFINITION FROM information_schema.ROUTINES", true},
	} {
		rows, err := textRows(ctx, conn, kind.query)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			name := lowerCase(statement.Name{Database: row[0], Table: row[1]})
			p := found[name]
			found[name] = program{p.routine || kind.routine, p.hidden || row[2] == "", append(p.mentions, statement.Mentions(row[2], row[0])...)}
		}
	}
	return found, nil
}

// deliverWrite reports the captured tables that a statement logged without its rows may have
// changed, directly or through programs.
func (s *stream) deliverWrite(ctx context.Context, write statement.Statement) (err error) {
	if s.programs == nil {
		s.programs, err = connected(ctx, s.connector, func(conn *mysql.Conn) (programs, error) { return readPrograms(ctx, conn) })
		if err != nil {
			return err
		}
	}
	var reached []statement.Name
	doubt := false
	for _, effect := range write.Effects {
		reached = append(reached, effect.Name)
		doubt = doubt || effect.Action == statement.Call && !s.programs[lowerCase(effect.Name)].routine
	}
	for _, name := range write.Mentions {
		if s.programs[lowerCase(name)].routine {
			reached = append(reached, name)
		}
	}
	followed := map[statement.Name]bool{}
	for i := 0; i < len(reached); i++ {
		table := s.resolve(reached[i])
		if _, known := s.captured.get(table); known {
			if err := s.report(table, statement.Unlogged); err != nil {
				return err
			}
		}
		if name := lowerCase(reached[i]); !followed[name] {
			followed[name], doubt = true, doubt || s.programs[name].hidden
			reached = append(reached, s.programs[name].mentions...)
		}
	}
	if doubt {
		return s.reportAll("may have been changed through a view or routine that the user cannot read, by a statement that was logged without its rows")
	}
	return nil
}
