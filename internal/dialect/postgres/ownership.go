package postgres

import (
	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/finding"
)

// OwnershipSQL gives a user the rights of a table's owner, whose role is "" if it is a superuser.
// Only a superuser loses nothing by giving a table away.
func OwnershipSQL(table event.TableName, ownerRole, quotedUser string) finding.SQL {
	if ownerRole != "" {
		return finding.SQLf("GRANT %s TO %s;", Quoter.Name(ownerRole), quotedUser)
	}
	return finding.SQLf("ALTER TABLE %s OWNER TO %s;", Quoter.Table(table), quotedUser)
}
