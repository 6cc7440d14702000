package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	_ "modernc.org/sqlite" // registers the driver
)

// application writes to the source, and knows nothing of sqlsync.
type application struct {
	db     *sql.DB
	target string
	// stop ends the writing, and returns its failure, if any.
	stop func() error
}

func startApplication(ctx context.Context, dir string) (*application, error) {
	db, err := sql.Open("sqlite", filepath.Join(dir, "source.db")+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)")
	if err != nil {
		return nil, err
	}
	// The table has no key, so a row that arrived twice would be there twice.
	if _, err := db.ExecContext(ctx, "CREATE TABLE TESTTABLE (number INTEGER, written TEXT)"); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() {
		var err error
		for number := 1; err == nil && ctx.Err() == nil; number++ {
			_, err = db.Exec("INSERT INTO TESTTABLE VALUES (?, datetime())", number)
			time.Sleep(20 * time.Millisecond)
		}
		ended <- err
	}()
	stop := sync.OnceValue(func() error { cancel(); return <-ended })
	return &application{db: db, target: filepath.Join(dir, "target.db"), stop: stop}, nil
}

// compare returns the number of rows, if the target has just those of the source.
func (a *application) compare(ctx context.Context) (int, error) {
	var rows, copies, missing int
	err := a.db.QueryRowContext(ctx, `ATTACH ? AS target;
		SELECT (SELECT count(*) FROM main.TESTTABLE), (SELECT count(*) FROM target.TESTTABLE),
			(SELECT count(*) FROM (SELECT * FROM main.TESTTABLE EXCEPT SELECT * FROM target.TESTTABLE))`, a.target).Scan(&rows, &copies, &missing)
	if err == nil && (copies != rows || missing > 0) {
		err = fmt.Errorf("the source has %d rows and the target %d, with %d missing", rows, copies, missing)
	}
	return rows, err
}

func (a *application) close() {
	_ = a.stop() // a story that got this far has checked it
	_ = a.db.Close()
}
