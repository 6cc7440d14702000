package schema

import "testing"

// On SQLite any change to the schema makes an empty table look as if it had been made anew.
func TestAnEmptiedTableThatIsDoubtedStillFollowsARename(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, li)
	p.Source.Exec(t, kvRows)
	p.CatchUp()
	p.Source.Exec(t, "DELETE FROM kv")
	p.CatchUp()
	p.Target.Exec(t, "CREATE TABLE own (id int)")
	p.Source.Exec(t, "ALTER TABLE kv RENAME COLUMN v TO w; INSERT INTO kv VALUES (3, 30)")
	p.CatchUp().Expect(t, 0, "may have been made anew")
}
