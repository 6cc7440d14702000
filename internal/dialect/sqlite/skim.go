package sqlite

import (
	"context"
	"errors"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

// A connection holds every trigger of its file as a syntax tree, and those that capture one table
// take about 100 KiB. One that writes no table with triggers can do without them: SQLite passes over
// those that exceed its limit on steps, while the schema is writable.

// FewTriggers is the most that are worth no special care.
const FewTriggers = 300

// skimmed is what a connection has made of a version of the schema.
type skimmed struct {
	version       int64
	known         bool
	lacksTriggers bool
}

// OpenSkimmed is Open, followed by SkimSchema.
func OpenSkimmed(ctx context.Context, path string, pragmas ...string) (*Conn, error) {
	c, err := Open(ctx, path, pragmas...)
	if err != nil {
		return nil, err
	}
	if err := c.SkimSchema(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// SkimSchema reads the schema if it has changed, and leaves out the triggers if they are many. They
// then do not fire for this connection's writes. It holds for a transaction that has begun.
func (c *Conn) SkimSchema(ctx context.Context) error {
	version, err := c.SchemaVersion(ctx)
	if err != nil || c.skimmed.known && c.skimmed.version == version {
		return err
	}
	c.skimmed = skimmed{}
	worthwhile, err := c.readWithoutTriggers(ctx)
	if err != nil || !worthwhile {
		err = errors.Join(err, c.ForgetSchema(ctx))
	}
	if err == nil {
		c.skimmed = skimmed{version: version, known: true, lacksTriggers: worthwhile}
	}
	return err
}

// readWithoutTriggers reports whether there are many, and SQLite has passed over no table or index.
func (c *Conn) readWithoutTriggers(ctx context.Context) (worthwhile bool, err error) {
	usual, err := driver.Limit(c.Conn, lib.SQLITE_LIMIT_TRIGGER_STEPS, 0)
	if err != nil {
		return false, err
	}
	if _, err = c.ExecContext(ctx, "PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON"); err == nil {
		err = c.QueryRowContext(ctx, `SELECT CASE WHEN (SELECT count(*) FROM sqlite_master WHERE type = 'trigger') > ? THEN NOT EXISTS (
				SELECT name FROM sqlite_master WHERE type <> 'trigger'
				EXCEPT SELECT name FROM pragma_table_list
				EXCEPT SELECT i.name FROM sqlite_master t, pragma_index_list(t.name) i WHERE t.type = 'table' AND t.rootpage > 0
			) ELSE FALSE END`, FewTriggers).Scan(&worthwhile)
	}
	_, closing := c.ExecContext(context.WithoutCancel(ctx), "PRAGMA writable_schema = OFF")
	_, lifting := driver.Limit(c.Conn, lib.SQLITE_LIMIT_TRIGGER_STEPS, usual)
	return worthwhile, errors.Join(err, closing, lifting)
}

// ForgetSchema has the next statement read the schema anew, with all its triggers.
func (c *Conn) ForgetSchema(ctx context.Context) error {
	c.skimmed = skimmed{}
	_, err := c.ExecContext(context.WithoutCancel(ctx), "PRAGMA writable_schema = RESET")
	return err
}

// LacksTriggers reports whether SkimSchema has left them out. DROP TRIGGER would then not find them.
func (c *Conn) LacksTriggers() bool { return c.skimmed.lacksTriggers }

// SchemaVersion rises with each statement that changes the schema. Reading it leaves the schema unparsed.
func (c *Conn) SchemaVersion(ctx context.Context) (version int64, err error) {
	err = c.QueryRowContext(ctx, "PRAGMA schema_version").Scan(&version)
	return version, err
}
