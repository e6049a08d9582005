package layout

import "github.com/foldgraph/foldgraph/events"

// LimitStream holds who uses each limit across threads.
func (n Names) LimitStream() string { return n.upper + "LIMITS" }

// Limit holds the one state of a limit, by the hash of its name and key.
func (n Names) Limit(id events.Key) string { return n.prefix + "limit." + string(id) }

// LimitRoom is where a process says that it has left room in a limit. Nothing stores it.
func (n Names) LimitRoom() string { return n.prefix + "room" }
