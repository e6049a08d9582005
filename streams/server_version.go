package streams

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
)

// knownServers are the releases of nats-server whose files the checks for damage can read.
// Those files are private to the server, and even a patch release changes them. Before you
// add one, compare its filestore.go with blocks.go, damage.go and inventory.go.
var knownServers = []string{"2.15.3"}

var errUnknownFiles = errors.New("this release cannot check or repair the files")

// ownServer is what [settings.Server] is while this program serves a store.
func ownServer() string {
	if slices.Contains(knownServers, server.VERSION) {
		return ""
	}
	return server.VERSION
}

// mayInspect refuses to judge files that an unknown server has written, or is about to.
// A program that imports foldgraph can be built with a later one.
func (d directory) mayInspect() error {
	stored, err := d.settings()
	if err != nil {
		return err
	}
	for _, version := range []string{ownServer(), stored.Server} {
		if version != "" && !slices.Contains(knownServers, version) {
			return fmt.Errorf("%w of nats-server %s, which serves %s or did so last", errUnknownFiles, version, d)
		}
	}
	return nil
}
