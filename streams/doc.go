// Package streams keeps foldgraph's log, and all that is derived from it, in
// NATS JetStream: on a server embedded in the process, or on an existing one.
package streams
