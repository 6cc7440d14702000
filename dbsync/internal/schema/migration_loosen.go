package schema

import (
	"slices"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// The stage that takes away.

func (m *Migration) loosen(e *editor) {
	m.dropPieces(e)
	m.retire(e)
	for _, c := range m.is.columns {
		old := m.origin(c)
		if old == nil || !m.was.refusesNull(old) || m.is.refusesNull(c) {
			continue
		}
		if own := e.find(old.Name); own != nil {
			e.change(own, false, func(own *column) { own.NotNull, own.Counter, own.counts = false, false, false })
		}
	}
}

// dropPieces removes the indexes and constraints that the source has given up or changed, and renames others.
func (m *Migration) dropPieces(e *editor) {
	olds, news := m.was.pieces(), m.is.pieces()
	columns := &event.Table{Engine: m.Engine, Columns: m.was.source.Columns}
	for _, old := range olds {
		text, fits := dialect.RenameIn(columns, old.text, m.change.Successor)
		same := func(p piece) bool {
			return fits && p.kind == old.kind && (alike(p.text, text) || old.kind == foreignKeyPiece && p.text == old.text)
		}
		if slices.ContainsFunc(news, func(p piece) bool { return same(p) && p.Name == old.Name }) {
			continue
		}
		place := slices.IndexFunc(news, func(p piece) bool {
			return same(p) && !slices.ContainsFunc(olds, func(other piece) bool { return other.kind == p.kind && other.Name == p.Name })
		})
		if place >= 0 {
			e.renamePiece(old, news[place].Name)
			news = slices.Delete(news, place, place+1)
		} else {
			e.dropPiece(old)
		}
	}
}

// retire drops the columns that the source has dropped, or lets new rows leave them NULL.
func (m *Migration) retire(e *editor) {
	for _, old := range slices.Backward(m.was.columns) { // a generated column follows those that it uses
		switch own := e.find(old.Name); {
		case own == nil || !slices.Contains(m.change.Removed, old.Name):
		case m.Drops:
			e.dropColumn(own)
		default:
			e.change(own, false, func(own *column) {
				own.NotNull, own.Default, own.Counter, own.counts, own.Options = false, "", false, false, ""
			})
		}
	}
}
