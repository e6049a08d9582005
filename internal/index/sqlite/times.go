package sqlite

import (
	"fmt"
	"strings"
	"time"

	driver "modernc.org/sqlite"

	"github.com/foldgraph/foldgraph/internal/index"
)

// Times are text. As plain text, each of a day would be later than datetime('now'), which has a space for the T.
// So in users' SQL they have a collation. The file has none, and any SQLite can open it.

const timeCollation = "instant"

func init() {
	driver.MustRegisterCollationUtf8(timeCollation, func(a, b string) int {
		return strings.Compare(asStored(a), asStored(b))
	})
}

// notATime is a text that the running query has compared with a time. A collation cannot
// fail, so it leaves that here. It is guarded by [oneAtATime].
var notATime string

var timeLayouts = []string{
	time.DateOnly, "2006-01-02T15:04:05", time.RFC3339, "2006-01-02T15:04", "2006-01-02T15:04Z07:00", "2006-01", "2006",
}

// asStored spells a time as the tables do.
func asStored(text string) string {
	const stored = "2006-01-02T15:04:05.000Z"
	withT := strings.Replace(text, " ", "T", 1)
	if text == "" || len(text) == len(stored) && strings.HasSuffix(text, "Z") && text[len("2006")] == '-' {
		return withT
	}
	for _, layout := range timeLayouts {
		instant, err := time.Parse(layout, withT)
		if err == nil {
			return instant.UTC().Format(stored)
		}
	}
	notATime = strings.Clone(text)
	return text
}

// userTables are common table expressions that hide the tables, and give their times the collation.
func (db *database) userTables() string {
	schema := "main"
	if db.layered {
		schema = "temp"
	}
	var tables []string
	for _, table := range index.Tables {
		var columns []string
		for _, column := range table.Columns {
			expression := `"` + column.Name + `"`
			if column.Type == index.Time {
				expression += " COLLATE " + timeCollation
			}
			columns = append(columns, expression)
		}
		tables = append(tables, fmt.Sprintf("%s(%s) AS NOT MATERIALIZED (SELECT %s FROM %s.%[1]s)",
			table.Name, table.Names(), strings.Join(columns, ", "), schema))
	}
	return strings.Join(tables, ", ")
}
