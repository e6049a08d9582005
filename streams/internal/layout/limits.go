package layout

import "github.com/foldgraph/foldgraph/events"

// LimitStream holds who uses each limit across threads.
func (n Names) LimitStream() string { return n.upper + "LIMITS" }

// Limit holds the one state of a limit, by the hash of its name and key.
func (n Names) Limit(id events.Key) string { return n.prefix + "limit." + string(id) }

// LimitNews is where processes tell each other of their use of limits. Nothing stores it.
func (n Names) LimitNews() string { return n.prefix + "limits" }
