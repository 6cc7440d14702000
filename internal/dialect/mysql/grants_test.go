package mysql

import (
	"strings"
	"testing"

	"github.com/sqlsync-io/sqlsync/event"
)

func TestGrantsAreReadAtEveryLevel(t *testing.T) {
	var g Grants
	for _, line := range []string{
		"GRANT SELECT, DROP ON *.* TO `u`@`%`", "REVOKE DROP ON `shop_1`.* FROM `u`@`%`", "GRANT INSERT ON `shop\\_%`.* TO `u`@`%`",
		"GRANT UPDATE (`a`), DELETE ON `shop_1`.`t``x` TO `u`@`%`", "GRANT ALL PRIVILEGES ON `own`.* TO `u`@`%`", "GRANT `r`@`%` TO `u`@`%`",
	} {
		g.add(line)
	}
	for table, want := range map[event.TableName]string{
		{Schema: "shop_1", Name: "t`x"}: "UPDATE DROP", {Schema: "shop_2", Name: "t"}: "UPDATE DELETE",
		{Schema: "shopx1", Name: "t`x"}: "INSERT UPDATE DELETE", {Schema: "own", Name: "t"}: "",
	} {
		if got := strings.Join(g.Lacks(table, "SELECT", "INSERT", "UPDATE", "DELETE", "DROP"), " "); got != want {
			t.Errorf("%s lacks %q, want %q", table, got, want)
		}
	}
}
