package postgres

// sharedSQL is true if the sequence objid, which belongs to the column a, feeds a column of another
// table too. It is then an object that both tables require, and not a counter of either.
const sharedSQL = `EXISTS (SELECT FROM pg_depend u JOIN pg_attrdef other ON other.tableoid = u.classid AND other.oid = u.objid
	WHERE u.refclassid = 'pg_class'::regclass AND u.refobjid = pg_depend.objid AND other.adrelid <> a.attrelid
		AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = other.adrelid))`

// sequenceOptionsSQL gives event.Column.Sequence for the column a.
const sequenceOptionsSQL = `coalesce((
	SELECT min(format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s', seqincrement, seqmin, seqmax, seqstart))
	FROM pg_depend JOIN pg_sequence ON seqrelid = objid
	WHERE refclassid = 'pg_class'::regclass AND refobjid = a.attrelid AND refobjsubid = a.attnum
		AND classid = 'pg_class'::regclass AND seqincrement <> 1), '')`
