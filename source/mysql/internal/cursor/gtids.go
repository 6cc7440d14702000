package cursor

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"github.com/sqlsync-io/sqlsync/source/mysql/internal/binlog"
)

// gtids is a set of transactions. Adding the next one and printing the set allocate nothing.
type gtids interface {
	add(id binlog.GTID) error
	count() uint64
	appendText(text []byte) []byte
	set() mysql.GTIDSet
}

// mysqlGTIDs keeps the latest run of consecutive transactions apart from the rest.
type mysqlGTIDs struct {
	rest  mysql.MysqlGTIDSet
	total uint64
	// The run is from first to latest, and is empty if first is zero. prefix is the set's text
	// without the run's last number.
	first  uint64
	latest binlog.GTID
	prefix []byte
}

func parseMySQL(text string) (gtids, error) {
	parsed, err := mysql.ParseMysqlGTIDSet(text)
	if err != nil {
		return nil, err
	}
	g := &mysqlGTIDs{rest: *parsed.(*mysql.MysqlGTIDSet), prefix: []byte(parsed.String())}
	for _, tags := range g.rest {
		for _, intervals := range tags {
			for _, interval := range intervals {
				g.total += uint64(interval.Stop - interval.Start)
			}
		}
	}
	return g, nil
}

func (g *mysqlGTIDs) add(id binlog.GTID) error {
	if id.Sequence == 0 {
		return errors.New("the log holds a transaction without a GTID, because gtid_mode was switched off")
	}
	if g.first == 0 || id.Sequence != g.latest.Sequence+1 || id.Source != g.latest.Source || id.Tag != g.latest.Tag {
		g.rest, g.first = *g.set().(*mysql.MysqlGTIDSet), id.Sequence
		if g.prefix = append(g.prefix[:0], g.rest.String()...); len(g.prefix) > 0 {
			g.prefix = append(g.prefix, ',')
		}
		if g.prefix = append(g.prefix, uuid.UUID(id.Source).String()...); id.Tag != "" {
			g.prefix = append(append(g.prefix, ':'), id.Tag...)
		}
		g.prefix = fmt.Appendf(g.prefix, ":%d-", g.first)
	}
	g.latest = id
	g.total++
	return nil
}

func (g *mysqlGTIDs) count() uint64 { return g.total }

func (g *mysqlGTIDs) appendText(text []byte) []byte {
	if text = append(text, g.prefix...); g.first == 0 {
		return text
	}
	return strconv.AppendUint(text, g.latest.Sequence, 10)
}

func (g *mysqlGTIDs) set() mysql.GTIDSet {
	all := g.rest.Clone()
	if g.first != 0 {
		sources, tag := *all.(*mysql.MysqlGTIDSet), mysql.NewTag(g.latest.Tag)
		sources.AddGTIDWithTag(g.latest.Source, tag, int64(g.first))
		tags, run := sources[g.latest.Source], mysql.Interval{Start: int64(g.first), Stop: int64(g.latest.Sequence) + 1}
		tags[tag] = append(tags[tag], run).Normalize()
	}
	return all
}

// mariadbGTIDs holds the last transaction of each domain.
type mariadbGTIDs struct{ last []mysql.MariadbGTID }

func parseMariaDB(text string) (gtids, error) {
	parsed, err := mysql.ParseMariadbGTIDSet(text)
	if err != nil {
		return nil, err
	}
	g := &mariadbGTIDs{}
	for _, last := range parsed.(*mysql.MariadbGTIDSet).Sets {
		g.last = append(g.last, *last)
	}
	return g, nil
}

func (g *mariadbGTIDs) add(id binlog.GTID) error {
	next := mysql.MariadbGTID{DomainID: id.Domain, ServerID: id.Server, SequenceNumber: id.Sequence}
	switch i := slices.IndexFunc(g.last, func(last mysql.MariadbGTID) bool { return last.DomainID == id.Domain }); {
	case i < 0:
		g.last = append(g.last, next)
	case id.Sequence > g.last[i].SequenceNumber:
		g.last[i] = next
	default:
		previous := g.last[i]
		g.last[i] = next
		return fmt.Errorf("GTID %d-%d-%d follows %s in the log, so transactions cannot be put in order (give each server that is written to its own gtid_domain_id, and SET GLOBAL gtid_strict_mode = ON)",
			id.Domain, id.Server, id.Sequence, &previous)
	}
	return nil
}

func (g *mariadbGTIDs) within(binlogState string) bool {
	for _, last := range g.last {
		if !slices.ContainsFunc(strings.Split(binlogState, ","), func(text string) bool {
			logged, err := mysql.ParseMariadbGTID(strings.TrimSpace(text))
			return err == nil && logged.ServerID == last.ServerID && logged.Contain(&last)
		}) {
			return false
		}
	}
	return true
}

func (g *mariadbGTIDs) count() (sum uint64) {
	for _, last := range g.last {
		sum += last.SequenceNumber
	}
	return sum
}

func (g *mariadbGTIDs) appendText(text []byte) []byte {
	for i, last := range g.last {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(strconv.AppendUint(text, uint64(last.DomainID), 10), '-')
		text = append(strconv.AppendUint(text, uint64(last.ServerID), 10), '-')
		text = strconv.AppendUint(text, last.SequenceNumber, 10)
	}
	return text
}

func (g *mariadbGTIDs) set() mysql.GTIDSet {
	all := &mysql.MariadbGTIDSet{Sets: map[uint32]*mysql.MariadbGTID{}}
	for _, last := range g.last {
		all.Sets[last.DomainID] = &last
	}
	return all
}
