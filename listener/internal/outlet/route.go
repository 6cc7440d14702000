package outlet

import (
	"errors"
	"regexp"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// DefaultRoute gives each table a subject or topic of its own.
const DefaultRoute = "sqlsync.{db}.{table}"

var (
	validRoute = regexp.MustCompile(`^([\w-]|\{db\}|\{table\})+(\.([\w-]|\{db\}|\{table\})+)*$`)
	unsafeName = regexp.MustCompile(`[^\w-]`)
)

// Route is a parameter that names a subject or topic, with {db} and {table} for the event's.
type Route string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Route) UnmarshalText(text []byte) error {
	if !validRoute.Match(text) {
		return errors.New(`write letters, digits, "_", "-", {db} and {table}, with single dots between parts, as in "` + DefaultRoute + `"`)
	}
	*r = Route(text)
	return nil
}

// Router names the subjects or topics of one database's tables.
type Router struct {
	route string
	names map[event.TableName]string
}

// In returns the route's Router for a database.
func (r Route) In(database string) Router {
	return Router{strings.ReplaceAll(string(r), "{db}", token(database)), map[event.TableName]string{}}
}

// Name returns where a table's events go.
func (r Router) Name(table event.TableName) string {
	name, known := r.names[table]
	if !known {
		if name = table.Name; !table.InDefaultSchema() {
			name = table.String()
		}
		name = strings.ReplaceAll(r.route, "{table}", token(name))
		r.names[table] = name
	}
	return name
}

// Pattern returns the route with a star for each part that depends on the table.
func (r Router) Pattern() string {
	parts := strings.Split(r.route, ".")
	for i, part := range parts {
		if strings.Contains(part, "{table}") {
			parts[i] = "*"
		}
	}
	return strings.Join(parts, ".")
}

// token keeps a name from adding a part or a wildcard.
func token(name string) string {
	if name == "" {
		return "_"
	}
	return unsafeName.ReplaceAllString(name, "_")
}

// ConcernsAllRows reports whether an event must reach every partition of its table.
func ConcernsAllRows(e *event.Event) bool {
	return e.Op == event.OpTruncate || e.Op == event.OpSchemaChange
}
