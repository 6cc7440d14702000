package poll

import (
	"context"
	"fmt"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

// query is a SELECT of a relation's rows in the making.
type query struct {
	session    session
	relation   *relation
	conditions []string
	args       []event.Value
}

func newQuery(s session, r *relation) *query { return &query{session: s, relation: r} }

func (q *query) column(place int) string {
	return "t." + q.session.Name(q.relation.Columns[place].Name)
}

func (q *query) columns(places []int) string {
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = q.column(place)
	}
	return strings.Join(names, ", ")
}

// operand must be called in the order in which the operands stand in the statement.
func (q *query) operand(place int, v event.Value) string {
	sql, args := q.session.operand(q.relation.Columns[place].Type, v)
	q.args = append(q.args, args...)
	return sql
}

func (q *query) where(condition string) *query {
	q.conditions = append(q.conditions, "("+condition+")")
	return q
}

func (q *query) compare(place int, operator string, v event.Value) *query {
	return q.where(q.column(place) + " " + operator + " " + q.operand(place, v))
}

// fromKey keeps the rows whose key is the given one or follows it.
func (q *query) fromKey(key []event.Value) *query {
	places := q.relation.Key
	if len(key) == 0 {
		return q
	}
	if q.session.comparesRows() {
		operands := make([]string, len(places))
		for i, place := range places {
			operands[i] = q.operand(place, key[i])
		}
		return q.where("(" + q.columns(places) + ") >= (" + strings.Join(operands, ", ") + ")")
	}
	var condition string
	last := len(places) - 1
	for i, place := range places[:last] {
		condition += fmt.Sprintf("%[1]s > %[2]s OR %[1]s = %[3]s AND (", q.column(place), q.operand(place, key[i]), q.operand(place, key[i]))
	}
	return q.where(condition + q.column(places[last]) + " >= " + q.operand(places[last], key[last]) + strings.Repeat(")", last))
}

// run adds an ending, such as a limit.
func (q *query) run(ctx context.Context, ending string, each func(event.Row)) error {
	from := q.relation.from + " AS t"
	if q.conditions != nil {
		from += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	if err := q.session.read(ctx, q.relation.Table, from+ending, q.args, each); err != nil {
		return fmt.Errorf("read table %s: %w", q.relation.Table, err)
	}
	return nil
}
