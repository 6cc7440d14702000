// Package schema designs the target table for a source table.
package schema

import (
	"errors"

	"github.com/sqlsync-io/sqlsync/event"
	"github.com/sqlsync-io/sqlsync/internal/dialect"
)

// Designer designs tables for one target.
type Designer struct {
	Engine       event.Engine
	Quoter       dialect.Quoter
	Place        func(event.TableName) event.TableName
	Attached     func(event.TableName) bool
	ChecksStayOn bool
	Overrides    Overrides
}

// Overrides give target declarations in place of the designed ones.
type Overrides struct {
	Types   map[string]string `yaml:"types"`
	Columns map[string]string `yaml:"columns"`
}

// Blueprint is the SQL that makes a table.
type Blueprint struct {
	Requires    []event.Object
	Create      string
	Indexes     []Part
	ForeignKeys []Part
	Notes       []string
}

// Part is an index or constraint that is added once the rows are loaded.
type Part struct {
	Name, Build, Attach string
	Essential           bool
}

// Design designs the target table.
func (d Designer) Design(source *event.Table) (Blueprint, error) {
	return Blueprint{}, errors.ErrUnsupported
}

// Plain is Design without defaults and checks.
func (d Designer) Plain(source *event.Table) (Blueprint, error) {
	return Blueprint{}, errors.ErrUnsupported
}
