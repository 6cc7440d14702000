package poll

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/source"
)

const defaultLookback = time.Minute

// settings are the source's parameters.
type settings struct {
	URL      string `yaml:"url" doc:"The URL of the database to poll." required:"true"`
	Password string `yaml:"password" doc:"Its password, with no URL escapes, in place of the URL's."`
	// The Key and CursorColumn here serve the tables that have none of their own. The Query is that
	// of the only table.
	Defaults tableSettings `yaml:",inline"`
	// Table is the name of the Query's table.
	Table  string                   `yaml:"table" doc:"The name of the query's result."`
	Tables map[string]tableSettings `yaml:"tables" doc:"The query, key and cursor_column of single tables."`
	// Lookback is how long after its cursor's value was chosen a row may commit.
	Lookback        time.Duration `yaml:"lookback" doc:"How long a row may take to commit after its cursor value was chosen."`
	source.Schedule `yaml:",inline"`

	named []namedTable
}

type tableSettings struct {
	Query        string   `yaml:"query" doc:"A SELECT to poll."`
	Key          []string `yaml:"key" doc:"The columns that identify a row."`
	CursorColumn string   `yaml:"cursor_column" doc:"A column that rises with each change to a row."`
}

type namedTable struct {
	tableSettings
	pattern event.Pattern
	name    event.TableName
}

func (s *settings) complete(selection event.Selection) error {
	switch {
	case s.URL == "":
		return errors.New("the parameter url is missing: give the URL of the database to poll")
	case s.Lookback < 0:
		return errors.New("lookback must be more than zero")
	case s.Defaults.Query == "" && s.Table != "":
		return errors.New("table names the result of query, which is missing: to poll a table, name it in a listener's tables")
	case s.Defaults.Query != "" && s.Tables != nil:
		return errors.New("query and tables do not go together: move the query into tables, under its name")
	case s.Defaults.Query != "":
		s.Tables = map[string]tableSettings{cmp.Or(s.Table, soleName(selection), "query"): s.Defaults}
	}
	s.Lookback = cmp.Or(s.Lookback, defaultLookback)
	for _, text := range slices.Sorted(maps.Keys(s.Tables)) {
		pattern, err := event.ParsePattern(text)
		if err != nil {
			return fmt.Errorf("tables: %w", err)
		}
		name, exact := pattern.Literal()
		t := namedTable{s.Tables[text], pattern, name}
		switch t.Query = strings.TrimRight(t.Query, "; \t\n"); {
		case !exact:
			return fmt.Errorf("tables: %q is a pattern: name each table, and choose among them in the listeners' tables", text)
		case t.Query != "" && t.Key == nil && s.Defaults.Key == nil:
			return fmt.Errorf("the query of table %s has no key: name the columns that identify a row, as in key: [id]", text)
		}
		s.named = append(s.named, t)
	}
	return nil
}

// soleName returns the table that all patterns name, if they do.
func soleName(selection event.Selection) (sole string) {
	for _, pattern := range selection {
		if pattern.IsOptional() {
			continue
		}
		if _, exact := pattern.Literal(); !exact || sole != "" && sole != pattern.String() {
			return ""
		}
		sole = pattern.String()
	}
	return sole
}

func (s *settings) hasCursor() bool {
	return s.Defaults.CursorColumn != "" || slices.ContainsFunc(s.named, func(t namedTable) bool { return t.CursorColumn != "" })
}

// own returns a table's own settings.
func (s *settings) own(name event.TableName) tableSettings {
	if i := slices.IndexFunc(s.named, func(t namedTable) bool { return t.pattern.Matches(name) }); i >= 0 {
		return s.named[i].tableSettings
	}
	return tableSettings{}
}
