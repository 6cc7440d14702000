package schema

import (
	"slices"
	"strings"

	"github.com/sqlsync-io/sqlsync/event"
)

type pieceKind int

const (
	indexPiece pieceKind = iota
	checkPiece
	foreignKeyPiece
)

// piece is an index or constraint, whenever it is made.
type piece struct {
	Part
	kind pieceKind
	// clause is its part of CREATE TABLE, if it is made there.
	clause string
	// text is its SQL without its own name and its table's.
	text string
}

func (t *draft) pieces() []piece {
	var all []piece
	for _, part := range t.ForeignKeys {
		all = append(all, piece{Part: part, kind: foreignKeyPiece})
	}
	all = append(all, t.constraints...)
	for _, part := range t.Indexes {
		all = append(all, piece{Part: part, kind: indexPiece})
	}
	for i, p := range all {
		all[i].text = p.clause + t.unnamed(p.Build, p.Name) + t.unnamed(p.Attach, p.Name)
		if p.clause != "" {
			all[i].text = t.unnamed(p.clause, p.Name)
		}
	}
	return all
}

func (t *draft) unnamed(statement, name string) string {
	quoted := t.Quoter.Name(name)
	return strings.NewReplacer("TABLE "+t.table, "", " ON "+t.table, "", "CONSTRAINT "+quoted, "", "INDEX "+quoted, "", "KEY "+quoted, "").Replace(statement)
}

var spelling = strings.NewReplacer(`"`, "", "`", "")

// alike compares SQL without regard to the quoting of names.
func alike(a, b string) bool {
	return spelling.Replace(strings.TrimSpace(a)) == spelling.Replace(strings.TrimSpace(b))
}

func (p piece) primary() bool { return p.kind == indexPiece && strings.Contains(p.text, "PRIMARY KEY") }

// index finds the piece among a table's. A primary key has whatever name it was given.
func (p piece) index(there *event.Table) *event.Index {
	place := slices.IndexFunc(there.Indexes, func(x event.Index) bool { return p.GoesBy(x.Name) || x.Primary && p.primary() })
	if place < 0 || p.kind != indexPiece {
		return nil
	}
	return &there.Indexes[place]
}

func (p piece) in(there *event.Table) bool {
	switch p.kind {
	case checkPiece:
		return slices.ContainsFunc(there.Checks, func(c event.Check) bool { return c.Name == p.Name })
	case foreignKeyPiece:
		return slices.ContainsFunc(there.ForeignKeys, func(k event.ForeignKey) bool { return k.Name == p.Name })
	}
	return p.index(there) != nil
}
