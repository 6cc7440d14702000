package dbsync

import (
	"context"
	"errors"

	"github.com/sqlsync-io/sqlsync/dbsync/internal/target"
)

// sourceSession reads the source as one does a target. It never begins a transaction.
type sourceSession struct {
	target.Session
	db target.Database
}

// visitSource lends a connection to the source, if that is a database with a change log.
func (s *Synchronizer) visitSource(ctx context.Context, work func(sourceSession) error) error {
	if s.compass.visit.URL == "" {
		return nil
	}
	db, err := open(s.compass.visit)
	if err != nil {
		return err
	}
	session, err := db.Connect(ctx)
	if err == nil {
		err = errors.Join(work(sourceSession{session, db}), session.Close())
	}
	if err != nil {
		return errors.New(err.Error()) // its cause would pass for the target's
	}
	return nil
}
