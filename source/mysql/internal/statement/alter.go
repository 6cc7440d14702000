package statement

import "strings"

// alteration gathers what the clauses of one ALTER TABLE do.
type alteration struct {
	*parser
	Effect
	// redefaulted lists the columns whose default is set or dropped apart from their definition.
	redefaulted []string
}

func (p *parser) alter() {
	p.take("ONLINE")
	ignore := p.take("IGNORE")
	if !p.take("TABLE") {
		return
	}
	p.take("IF", "EXISTS")
	a := alteration{parser: p, Effect: Effect{Action: Alter, Name: p.table()}}
	if p.take("WAIT") {
		p.next()
	}
	p.take("NOWAIT")
	a.Cause = "was altered (" + p.summary() + ")"
	p.add(Alter, a.Name, "") // its place is ahead of the other effects
	if ignore {
		p.add(Change, a.Name, "was altered with IGNORE, which can remove rows")
	}
	for len(p.tokens) > 0 {
		var clause tokens
		if p.at("ANALYZE", "OPTIMIZE", "CHECK", "REBUILD", "REORGANIZE", "ORDER") { // their lists hold commas
			clause, p.tokens = p.tokens, nil
		} else {
			clause, p.tokens = p.cut(",")
		}
		if !a.clause(clause) {
			p.add(Change, a.Name, "was altered ("+clause.summary()+")")
		}
	}
	for i, c := range a.Columns {
		for _, name := range a.redefaulted {
			if c.Old == "" && strings.EqualFold(c.New, name) {
				a.Columns[i].Default = Default{Form: Computed}
			}
		}
	}
	if p.Effects[0] = a.Effect; a.To != (Name{}) {
		p.renamed(a.Name, a.To)
	}
}

// clause notes what one part of ALTER TABLE does. It returns false if that may change rows.
func (a *alteration) clause(c tokens) bool {
	switch {
	case c.take("ADD"):
		return a.addClause(c)
	case c.take("DROP"):
		return a.dropClause(c)
	case c.at("MODIFY", "CHANGE"):
		return a.redefine(c)
	case c.take("RENAME", "INDEX"), c.take("RENAME", "KEY"):
	case c.take("RENAME", "COLUMN"):
		column := Column{Conditional: c.take("IF", "EXISTS"), Old: c.next()}
		c.take("TO")
		column.New = c.next()
		a.Columns = append(a.Columns, column)
	case c.take("RENAME"):
		c.skip("TO", "AS", "=")
		a.To = c.name(a.database)
	case c.take("CONVERT", "TO"):
		a.Recoded = true
		return a.isStrict()
	case c.at("EXCHANGE"), c.take("CONVERT", "PARTITION"):
		_, c = c.cut("TABLE")
		other := c.name(a.database)
		a.add(Change, other, "traded rows with a partition of "+a.Name.Table)
		a.add(Ensure, other, "")
		return false
	case c.take("CONVERT", "TABLE"):
		a.add(Drop, c.name(a.database), "became a partition of "+a.Name.Table)
		return false
	case c.at("REORGANIZE"): // rows that fit none of the new lists are removed
		return !c.has("VALUES", "IN")
	case c.take("ALTER"):
		c.take("COLUMN")
		c.take("IF", "EXISTS")
		a.redefaulted = append(a.redefaulted, c.next())
	case c.at("ANALYZE", "OPTIMIZE", "CHECK", "REBUILD", "COALESCE", "ORDER", "PARTITION", "REMOVE", "ENABLE", "DISABLE", "FORCE"):
	default:
		return c.onlyOptions()
	}
	return true
}

func (a *alteration) isStrict() bool { return a.sqlMode&strictModes != 0 }

func (a *alteration) addClause(c tokens) bool {
	if c.take("CONSTRAINT") {
		c.take("IF", "NOT", "EXISTS")
		if !c.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			c.next()
		}
	}
	switch {
	case c.at("FOREIGN"):
		return !c.cascades()
	case c.at("PRIMARY"), c.take("SYSTEM", "VERSIONING"), c.take("PERIOD", "FOR"), c.take("PERIOD", "IF"):
		return false
	case c.at("UNIQUE", "INDEX", "KEY", "FULLTEXT", "SPATIAL", "CHECK", "PARTITION"), c.take("VECTOR", "INDEX"), c.take("VECTOR", "KEY"):
		return true
	}
	c.take("COLUMN")
	conditional := c.take("IF", "NOT", "EXISTS")
	if !c.at("(") {
		return a.define(Column{New: c.next(), Conditional: conditional}, c)
	}
	plain := c[len(c)-1].is(")") && !conditional
	for list := c[1:max(len(c)-1, 1)]; len(list) > 0 && plain; {
		c, list = list.cut(",")
		plain = !c.at("(") && a.addClause(c)
	}
	return plain
}

func (t tokens) cascades() bool {
	return t.has("CASCADE") || t.has("DELETE", "SET") || t.has("UPDATE", "SET")
}

func (a *alteration) dropClause(c tokens) bool {
	switch {
	case c.at("INDEX", "KEY", "CHECK"):
	case c.take("FOREIGN", "KEY"), c.take("CONSTRAINT"):
		c.take("IF", "EXISTS")
		object := c.next()
		a.Effects = append(a.Effects, Effect{
			Action: DropConstraint, Name: a.Name, Object: object, Cause: "lost " + object + ", which may have been a cascading foreign key",
		})
	case c.at("PRIMARY", "PARTITION"):
		return false
	default:
		c.take("COLUMN")
		column := Column{Conditional: c.take("IF", "EXISTS"), Old: c.next()}
		if c.skip("RESTRICT", "CASCADE"); len(c) > 0 && !c.at("PARTITION", "REMOVE") { // as in DROP SYSTEM VERSIONING
			return false
		}
		a.Columns = append(a.Columns, column)
	}
	return true
}

func (a *alteration) redefine(c tokens) bool {
	renames := strings.EqualFold(c.next(), "CHANGE")
	c.take("COLUMN")
	column := Column{Conditional: c.take("IF", "EXISTS"), Old: c.next(), Redefined: true}
	if column.New = column.Old; renames {
		column.New = c.next()
	}
	return a.define(column, c)
}

// onlyOptions reports whether the tokens set table options that leave columns and rows alone.
func (t tokens) onlyOptions() bool {
	for len(t) > 0 && !t.at("PARTITION", "REMOVE") {
		t.take("DEFAULT")
		engine := t.at("ENGINE")
		if !engine && !t.take("CHARACTER") && !t.at("ALGORITHM", "LOCK", "COMMENT", "AUTO_INCREMENT", "ROW_FORMAT",
			"KEY_BLOCK_SIZE", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "CHARSET", "COLLATE",
			"COMPRESSION", "ENCRYPTION", "ENCRYPTED", "PAGE_COMPRESSED", "TABLESPACE", "AVG_ROW_LENGTH", "MAX_ROWS",
			"MIN_ROWS", "PACK_KEYS", "CHECKSUM", "AUTOEXTEND_SIZE") {
			return false
		}
		t.next()
		t.take("=")
		if value := t.next(); engine && !strings.EqualFold(value, "InnoDB") {
			return false
		}
	}
	return true
}

// summary gives the first words of a clause. It leaves out values, which may be private.
func (t tokens) summary() string {
	var words []string
	for ; len(t) > 0 && len(words) < 6 && t[0].isName() && !t.at("DEFAULT"); t = t[1:] {
		words = append(words, t[0].text)
	}
	return strings.Join(words, " ")
}
