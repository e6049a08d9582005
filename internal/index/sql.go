package index

import (
	"fmt"
	"slices"
	"strings"
)

// Names lists the table's columns, quoted, as SQL.
func (t *Table) Names() string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = quote(column.Name)
	}
	return strings.Join(names, ", ")
}

// Definition is what CREATE TABLE takes in parentheses, with a database's names for the types.
func (t *Table) Definition(types map[Type]string) string {
	var parts []string
	for _, column := range t.Columns {
		parts = append(parts, quote(column.Name)+" "+types[column.Type])
	}
	return fmt.Sprintf("%s, PRIMARY KEY (%s)", strings.Join(parts, ", "), strings.Join(t.Key, ", "))
}

// Put is the statement that stores a [Row] in the table, which the database knows as into.
// Its parameters are the prefix and a number from 1. SQLite and PostgreSQL both take it.
func (t *Table) Put(into, prefix string) string {
	var parameters, updates []string
	for i, column := range t.Columns {
		parameters = append(parameters, fmt.Sprint(prefix, i+1))
		name := quote(column.Name)
		switch {
		case slices.Contains(t.Key, column.Name):
		case column.Once:
			updates = append(updates, fmt.Sprintf("%s = coalesce(earlier.%[1]s, excluded.%[1]s)", name))
		default:
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", name))
		}
	}
	return fmt.Sprintf("INSERT INTO %s AS earlier (%s) VALUES (%s) ON CONFLICT (%s) DO UPDATE SET %s",
		into, t.Names(), strings.Join(parameters, ", "), strings.Join(t.Key, ", "), strings.Join(updates, ", "))
}

func quote(name string) string { return `"` + name + `"` }
