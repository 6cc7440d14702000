package schema

import (
	"testing"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
)

func TestReferencedKeyIsWidened(t *testing.T) {
	const setup = `CREATE TABLE users (id int PRIMARY KEY);
		CREATE TABLE posts (id int PRIMARY KEY, user_id int, CONSTRAINT author FOREIGN KEY (user_id) REFERENCES users (id));
		INSERT INTO users VALUES (1); INSERT INTO posts VALUES (1, 1)`
	inDirections(t, testdb.UsualAnd([]direction{{pg, pg}}, direction{pg, ma}, direction{ma, ma}, direction{my, my}), func(p *pair) {
		p.Source.Exec(p, setup)
		p.CatchUp()
		if p.Source.Engine == pg {
			p.Source.Exec(p, "ALTER TABLE users ALTER id TYPE bigint; ALTER TABLE posts ALTER user_id TYPE bigint")
		} else {
			p.Source.Exec(p, `ALTER TABLE posts DROP FOREIGN KEY author; ALTER TABLE users MODIFY id bigint; ALTER TABLE posts MODIFY user_id bigint;
				ALTER TABLE posts ADD CONSTRAINT author FOREIGN KEY (user_id) REFERENCES users (id)`)
		}
		p.Source.Exec(p, "INSERT INTO users VALUES (5000000000); INSERT INTO posts VALUES (2, 5000000000)")
		p.CatchUp()
		if _, err := p.Target.DB.ExecContext(p.Context(), "INSERT INTO posts VALUES (3, 7)"); err == nil {
			p.Fatal("the target has lost the foreign key")
		}
	})
}
