package convert

// SourcePlace returns the place in the source's definition of the column that feeds one of Columns.
func (m *Mapping) SourcePlace(column int) int { return m.source.ColumnIndex(m.pairs[column].from.Name) }
