package index

// Schema is raised whenever the same log would give other rows. Rows of another schema are made again.
const Schema = 1

// Type is what a column holds. Any column outside a table's key may also be nil.
type Type int

// The types, each with the Go type of its values.
const (
	Text    Type = iota // string
	Integer             // int64
	Time                // events.Time
	JSON                // string
)

// Column is one of a table's.
type Column struct {
	Name string
	Type Type
	// Once means that its first value which is not nil stays, when its row is put again.
	Once bool
}

// Table describes one table. Its first column is always the thread's ID.
type Table struct {
	Name    string
	Columns []Column
	Key     []string // the columns that identify a row
	// Replaced means that each [Change] has all of its thread's rows, and the earlier ones go.
	Replaced bool
}

// Row has a value for each column of its table, in order.
type Row []any

// Tables lists them all.
var Tables = []*Table{Threads, Runs, Calls, Tasks, Waits, Decisions}

// Threads has a row for each thread that exists.
var Threads = &Table{Name: "threads", Key: []string{"thread"}, Columns: []Column{
	{Name: "thread"},
	{Name: "graph"},
	{Name: "version"},
	{Name: "status"},
	{Name: "step", Type: Integer},
	{Name: "user_name"},
	{Name: "parent"},
	{Name: "forked_from", Once: true},
	{Name: "created_at", Type: Time, Once: true},
	{Name: "updated_at", Type: Time},
	{Name: "metadata", Type: JSON},
	{Name: "state", Type: JSON},
	{Name: "large_fields", Type: JSON}, // the names of those that state leaves out
	{Name: "forked_at_step", Type: Integer, Once: true},
	{Name: "head"},
	{Name: "actor"}, // of its last record
	{Name: "queued", Type: Integer},
	{Name: "waiting", Type: JSON},
	{Name: "damage"}, // why it cannot be folded
}}

// Runs has a row for each run.
var Runs = &Table{Name: "runs", Key: []string{"thread", "run"}, Columns: []Column{
	{Name: "thread"},
	{Name: "run"},
	{Name: "status"},
	{Name: "actor", Once: true},
	{Name: "started_at", Type: Time, Once: true},
	{Name: "ended_at", Type: Time},
	{Name: "error"},
}}

// Tasks has a row for each attempt that has ended.
var Tasks = &Table{Name: "tasks", Key: []string{"thread", "record", "item"}, Columns: []Column{
	{Name: "thread"},
	{Name: "step", Type: Integer},
	{Name: "node"},
	{Name: "attempt", Type: Integer},
	{Name: "outcome"},
	{Name: "ms", Type: Integer},
	{Name: "input_tokens", Type: Integer},
	{Name: "output_tokens", Type: Integer},
	{Name: "ended_at", Type: Time},
	{Name: "record", Type: Integer},
	{Name: "item", Type: Integer},
}}

// Waits has a row for each open question, and for each node that waits for something else.
var Waits = &Table{Name: "waits", Key: []string{"thread", "item"}, Replaced: true, Columns: []Column{
	{Name: "thread"},
	{Name: "node"},
	{Name: "kind"},
	{Name: "name"},
	{Name: "since", Type: Time},
	{Name: "due", Type: Time},
	{Name: "tasks", Type: Integer},
	{Name: "item", Type: Integer},
}}

// Decisions has a row for each answer, edit, cancel, fork and override.
var Decisions = &Table{Name: "decisions", Key: []string{"thread", "record", "item"}, Columns: []Column{
	{Name: "thread"},
	{Name: "type"},
	{Name: "node"},
	{Name: "actor"},
	{Name: "grade"},
	{Name: "reason"},
	{Name: "time", Type: Time},
	{Name: "detail"},
	{Name: "record", Type: Integer},
	{Name: "item", Type: Integer},
}}
