// Package audit checks a log and hands it on. [Verify] refolds it and checks every record,
// [Try] folds it under an edited graph, and [Export] writes a thread as a [File], which
// can be read like a store. Nothing here writes to a store.
package audit
