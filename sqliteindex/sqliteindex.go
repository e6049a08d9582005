// Package sqliteindex gives a Go program the index that the commands have, so that a search
// among many threads need not read each of them:
//
//	engine, err := foldgraph.Open(ctx, sqliteindex.Option(""))
//
// It is a package of its own because it links SQLite.
package sqliteindex

import (
	"github.com/foldgraph/foldgraph"
	"github.com/foldgraph/foldgraph/internal/index"
	"github.com/foldgraph/foldgraph/internal/index/sqlite"
)

// Option has the index in a file, which the engine keeps current while it serves. With no
// name, the file is in the data directory, and a store without one has its index in memory.
func Option(file string) foldgraph.Option {
	return option[foldgraph.Option](sqlite.Opener(sqlite.Options{File: file}))
}

// option is generic because the settings that an option changes have no exported name.
func option[O ~func(S), S interface{ UseIndex(index.Opener) }](open index.Opener) O {
	return func(settings S) { settings.UseIndex(open) }
}
