package schema

import "testing"

// On SQLite, two changes to the schema could have made the newest table anew.
func TestAnEmptiedTableThatIsDoubtedStillFollowsARename(t *testing.T) {
	t.Parallel()
	p := newPair(t, li, li)
	p.Source.Exec(t, kvRows)
	p.CatchUp()
	p.Source.Exec(t, "DELETE FROM kv")
	p.CatchUp()
	p.Target.Exec(t, "CREATE TABLE own (id int); DROP TABLE own")
	p.Source.Exec(t, "ALTER TABLE kv RENAME COLUMN v TO w; INSERT INTO kv VALUES (3, 30)")
	p.CatchUp().Expect(t, 0, "may have been made anew")
}
