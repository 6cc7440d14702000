package schema

import "testing"

// On SQLite any change to the schema makes an empty table look as if it had been made anew.
func TestAnEmptiedTableThatIsDoubtedStillFollowsARename(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, li)
	p.source.Exec(t, kvRows)
	p.catchUp()
	p.source.Exec(t, "DELETE FROM kv")
	p.catchUp()
	p.target.Exec(t, "CREATE TABLE own (id int)")
	p.source.Exec(t, "ALTER TABLE kv RENAME COLUMN v TO w; INSERT INTO kv VALUES (3, 30)")
	p.catchUp().Expect(t, 0, "may have been made anew")
}
