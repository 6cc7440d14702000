package sqlite

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
	"github.com/sqlsync-io/sqlsync/internal/dialect/sqlite"
)

// A table has no lasting identity. Its place in sqlite_master comes close, but a new table takes
// the place after the last, which may be that of the one it replaces. Each statement raises the
// schema's version, so n of them can have made only the last n tables. Those are put in doubt, unless
// the statements were sqlsync's. A table's birth is its place, and the version of its latest doubt.

// doubtsTable holds the doubts, each with the version of the schema up to which they are complete.
const doubtsTable = event.OwnPrefix + "doubts"

// doubt says that the tables from a place on may have been made anew, as of a version.
type doubt struct{ place, version int64 }

// pedigree is what is known of one version of the schema.
type pedigree struct {
	version int64
	doubts  []doubt // rising in both fields
	saved   bool
	// stamps holds those of all tables by their folded names, once they are asked for.
	stamps map[string]dialect.Stamp
}

// trace brings the pedigree up to date. The session has made no DDL that it has not committed.
func (s *session) trace(ctx context.Context) error {
	for {
		version, err := s.SchemaVersion(ctx)
		if err != nil || s.pedigree != nil && s.pedigree.version == version {
			return err
		}
		// Outside a transaction the schema can change meanwhile, so the version is read again.
		if s.pedigree, err = s.readPedigree(ctx, version); err != nil {
			return err
		}
	}
}

func (s *session) readPedigree(ctx context.Context, version int64) (*pedigree, error) {
	p, complete := &pedigree{version: version}, int64(-1)
	exists, err := s.hasTable(ctx, doubtsTable)
	if err == nil && exists {
		err = s.Each(ctx, func(row event.Row) error {
			var d doubt
			d.place, row = sqlite.NextInteger(row)
			d.version, row = sqlite.NextInteger(row)
			complete, _ = sqlite.NextInteger(row)
			p.doubts = append(p.doubts, d)
			return nil
		}, "SELECT place, version, complete FROM "+doubtsTable+" ORDER BY place")
	}
	if err != nil {
		return nil, err
	}
	if p.saved = complete == version; p.saved {
		return p, nil
	}
	latest := doubt{version: version}
	if 0 <= complete && complete < version {
		err := s.QueryRowContext(ctx, "SELECT min(place) FROM (SELECT rowid AS place FROM sqlite_master WHERE type = 'table' ORDER BY rowid DESC LIMIT ?)",
			version-complete).Scan(&latest.place)
		if err != nil {
			return nil, err
		}
	}
	p.doubts = append(slices.DeleteFunc(p.doubts, func(d doubt) bool { return d.place >= latest.place }), latest)
	return p, nil
}

// savePedigree ends a transaction, whose own DDL it vouches for.
func (s *session) savePedigree(ctx context.Context) error {
	p := s.pedigree
	if version, err := s.SchemaVersion(ctx); err != nil || p.saved && p.version == version {
		return err
	}
	s.pedigree = nil // the commit may yet fail
	script := "CREATE TABLE IF NOT EXISTS " + doubtsTable + " (place INTEGER PRIMARY KEY, version INTEGER, complete INTEGER); DELETE FROM " + doubtsTable
	for _, d := range p.doubts {
		script += fmt.Sprintf("; INSERT INTO %s SELECT %d, %d, schema_version FROM pragma_schema_version", doubtsTable, d.place, d.version)
	}
	_, err := s.ExecContext(ctx, script)
	return err
}

// Stamps counts a table's triggers as a part of its shape.
func (s *session) Stamps(ctx context.Context, names []event.TableName) ([]dialect.Stamp, error) {
	all, err := s.allStamps(ctx)
	stamps := make([]dialect.Stamp, len(names))
	for i, name := range names {
		stamps[i] = all[sqlite.Folded(name.Name)]
	}
	return stamps, err
}

func (s *session) allStamps(ctx context.Context) (stamps map[string]dialect.Stamp, err error) {
	if !s.writing {
		err = s.trace(ctx)
	} else if version, err := s.SchemaVersion(ctx); err != nil {
		return nil, err
	} else if version != s.pedigree.version {
		return s.readStamps(ctx) // they may be rolled back
	}
	if err == nil && s.pedigree.stamps == nil {
		s.pedigree.stamps, err = s.readStamps(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.pedigree.stamps, nil
}

func (s *session) readStamps(ctx context.Context) (map[string]dialect.Stamp, error) {
	stamps, doubts := map[string]dialect.Stamp{}, s.pedigree.doubts
	err := s.Each(ctx, func(row event.Row) error {
		place, row := sqlite.NextInteger(row)
		for len(doubts) > 1 && doubts[1].place <= place {
			doubts = doubts[1:]
		}
		name := sqlite.Folded(string(row.At(1).Data))
		stamp, listed := stamps[name]
		if string(row.At(0).Data) == "table" {
			stamp.Birth, listed = fmt.Sprint(place, "/", doubts[0].version), true
		}
		if listed {
			stamp.Shape += string(row.At(2).Data)
			stamps[name] = stamp
		}
		return nil
	}, "SELECT rowid, type, tbl_name, sql FROM sqlite_master WHERE type = 'table' OR type = 'trigger' AND name NOT GLOB '"+event.OwnPrefix+"*' ORDER BY rowid")
	if err != nil {
		return nil, err
	}
	return stamps, nil
}
