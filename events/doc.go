// Package events defines what foldgraph stores and sends, and the version of
// those formats.
//
// A thread's log holds two kinds of event. A [Write] is one node's output; any
// worker may publish one. A [Record] is a decision, such as a barrier, and is
// appended by compare-and-set. A record names its parent and the writes that it
// accepts by the [Digest] of their stored bytes, so the records form a hash
// chain over everything that shaped the state.
//
// # Values
//
// A JSON value is an any that holds nil, bool, string, int64, *big.Int (only
// beyond int64), float64 (finite), [Decimal] (only where a float64 would round),
// []any or map[string]any. Values are shared freely and never modified. [Marshal]
// and [Unmarshal] keep numbers exact, keep 1.0 apart from 1, and refuse invalid
// UTF-8 and duplicate keys.
//
// # Stability
//
// Only the names that api.txt lists are stable: the stored types and their parsers.
// The rest are exported for the engine's other packages, and change without notice.
package events
