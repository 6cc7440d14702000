package statement

import "strings"

const newKey = "was given a unique index, which may become its key"

func (p *parser) alter() {
	p.take("ONLINE")
	ignore := p.take("IGNORE")
	if !p.take("TABLE") {
		return
	}
	p.take("IF", "EXISTS")
	table := p.table()
	if p.take("WAIT") {
		p.next()
	}
	p.take("NOWAIT")
	if ignore {
		p.add(Change, table, "was altered with IGNORE, which can remove rows")
	}
	for len(p.tokens) > 0 {
		var clause tokens
		if p.at("ANALYZE", "OPTIMIZE", "CHECK", "REBUILD", "REORGANIZE", "ORDER") { // their lists hold commas
			clause, p.tokens = p.tokens, nil
		} else {
			clause, p.tokens = p.cut(",")
		}
		if !p.clause(table, clause) {
			p.add(Change, table, "was altered ("+clause.summary()+")")
		}
	}
	p.add(Adjust, table, "")
}

// clause notes what one part of ALTER TABLE does. It returns false for a plain change.
func (p *parser) clause(table Name, c tokens) bool {
	switch {
	case c.take("ADD"):
		return p.addClause(table, c)
	case c.take("DROP", "INDEX"), c.take("DROP", "KEY"):
		p.dropObject(DropIndex, table, c)
	case c.take("DROP", "FOREIGN", "KEY"):
		p.dropObject(DropForeignKey, table, c)
	case c.take("DROP", "CONSTRAINT"):
		p.dropObject(DropConstraint, table, c)
	case c.take("DROP", "CHECK"), c.take("RENAME", "INDEX"), c.take("RENAME", "KEY"):
	case c.take("RENAME", "COLUMN"):
		return false
	case c.take("RENAME"):
		c.skip("TO", "AS", "=")
		p.renamed(table, c.name(p.database))
	case c.at("EXCHANGE"), c.take("CONVERT", "PARTITION"), c.at("CONVERT") && c[1:].at("TABLE"):
		_, c = c.cut("TABLE")
		other := c.name(p.database)
		p.add(Change, other, "traded rows with a partition of "+table.Table)
		p.add(Ensure, other, "")
		return false
	case c.at("REORGANIZE"): // rows that fit none of the new lists are removed
		return !c.has("VALUES", "IN")
	case c.at("ALTER", "ANALYZE", "OPTIMIZE", "CHECK", "REBUILD", "COALESCE", "ORDER", "PARTITION", "REMOVE",
		"ENABLE", "DISABLE", "FORCE"):
	default:
		return c.onlyOptions()
	}
	return true
}

func (p *parser) addClause(table Name, c tokens) bool {
	if c.take("CONSTRAINT") {
		c.take("IF", "NOT", "EXISTS")
		if !c.at("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			c.next()
		}
	}
	switch {
	case c.at("UNIQUE"):
		p.add(AddUnique, table, newKey)
		return true
	case c.at("FOREIGN"):
		return !c.has("CASCADE") && !c.has("SET")
	}
	return c.at("INDEX", "KEY", "FULLTEXT", "SPATIAL", "CHECK", "PARTITION")
}

func (p *parser) dropObject(action Action, table Name, c tokens) {
	c.take("IF", "EXISTS")
	object := c.next()
	if strings.EqualFold(object, "PRIMARY") {
		action = Change
	}
	p.Effects = append(p.Effects, Effect{action, table, "lost " + object + ", which may have been its key or a cascading foreign key", object})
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
