package watch

import "github.com/foldgraph/foldgraph/internal/history"

// CursorOf is the place just after a folded thread's last record, and its stop.
func CursorOf(t *history.Thread) Cursor { return Cursor{seq: t.RecordSeq, step: t.Header().Step} }
