// Package filestore checks and repairs the files in which nats-server keeps a store's streams.
//
// When the server meets a bad checksum, it cuts the block file off there, and goes on as if the
// rest had never been stored. So the files are read before the server starts. An inventory of
// their sizes, kept beside them, shows what is missing altogether.
//
// The files' format is private to the server, so this package is only for the versions that it [Knows].
package filestore

import "slices"

// knownServers are the releases whose files this package can read. Even a patch release may
// change them, so before you add one, compare its filestore.go with this package.
var knownServers = []string{"2.15.3"}

// Knows reports whether this package can read the files of a version of nats-server.
func Knows(version string) bool { return slices.Contains(knownServers, version) }
