package mysql

import (
	"context"
	"strings"
)

// HasSessions reports whether any session holds one of an owner's slots.
func (c *Conn) HasSessions(ctx context.Context, owner string) (connected bool, err error) {
	holders := "IS_USED_LOCK(" + strings.Join(slotNames(owner, c.Database), "), IS_USED_LOCK(") + ")"
	err = c.QueryRowContext(ctx, "SELECT COALESCE("+holders+") IS NOT NULL").Scan(&connected)
	return connected, err
}
