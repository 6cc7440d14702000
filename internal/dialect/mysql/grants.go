package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// Grant gives privileges on a quoted object to an account, as CURRENT_USER() spells it.
func Grant(privileges, object, account string) finding.SQL {
	at := strings.LastIndexByte(account, '@')
	return finding.SQLf("GRANT %s ON %s TO %s@%s;", privileges, object, Quoter.Literal(account[:max(at, 0)]), Quoter.Literal(account[at+1:]))
}

// Grants is what a session's user and its active roles may do.
type Grants struct {
	Account string
	lines   []grant
}

type grant struct {
	privileges []string
	// database is a pattern. It is nil for all databases, and table is "" for all tables.
	database *regexp.Regexp
	table    string
	revoked  bool
}

const grantedName = "(\\*|`(?:[^`]|``)+`)"

var grantLine = regexp.MustCompile(`(?s)^(GRANT|REVOKE) (.+?) ON ` + grantedName + `\.` + grantedName + ` (?:TO|FROM) `)

// ReadGrants tells privileges without trying them.
func ReadGrants(ctx context.Context, conn *Conn) (g Grants, err error) {
	if err := conn.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&g.Account); err != nil {
		return g, err
	}
	err = dialect.EachRow(ctx, conn, func(rows *sql.Rows) error {
		var line string
		err := rows.Scan(&line)
		g.add(line)
		return err
	}, "SHOW GRANTS")
	return g, err
}

func (g *Grants) add(line string) {
	parts := grantLine.FindStringSubmatch(line)
	if parts == nil {
		return // a role, a proxy or a routine
	}
	next := grant{privileges: strings.Split(parts[2], ", "), revoked: parts[1] == "REVOKE"}
	if parts[4] != "*" {
		next.table = unquoteName(parts[4])
	}
	switch {
	case next.table != "" || next.revoked: // these name a database exactly
		next.database = regexp.MustCompile("^" + regexp.QuoteMeta(unquoteName(parts[3])) + "$")
	case parts[3] != "*":
		next.database = regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(unquoteName(parts[3]))) + "$")
	}
	g.lines = append(g.lines, next)
}

var wildcards = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")

// Lacks returns those of the privileges that the user does not have on a table.
func (g Grants) Lacks(table event.TableName, privileges ...string) []string {
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		var everywhere, revoked, here bool
		for _, line := range g.lines {
			switch {
			case !slices.Contains(line.privileges, privilege) && !slices.Contains(line.privileges, "ALL PRIVILEGES"):
			case line.database == nil:
				everywhere = true
			case line.database.MatchString(table.Schema) && (line.table == "" || line.table == table.Name):
				revoked, here = revoked || line.revoked, here || !line.revoked
			}
		}
		return here || everywhere && !revoked
	})
}
