// Package audit checks a log and hands it on. [Verify] refolds it and checks every record,
// [Evidence] also tells what it has verified, [Try] folds it under an edited graph, and [Export]
// and [ExportSelection] write a [File], which can be read like a store. Nothing here writes to a store.
package audit
