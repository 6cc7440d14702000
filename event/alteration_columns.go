package event

// KeepsColumns reports whether a table keeps its name, its columns' names and its rows.
func (a Alteration) KeepsColumns(table TableName) bool {
	return !a.Dropped && !a.Recopy && a.NewName(table) == table && len(a.Added)+len(a.Renamed)+len(a.Removed) == 0
}
