// Package nodes runs tasks. It turns one task into one write, and decides nothing
// about what runs next.
//
// A [Runner] runs the kinds of node that a fold service does itself: scripts, Go
// functions, and calls to existing services. For a queue node, [Message] makes the
// task's message, and [Work] is the loop of a worker that answers such messages.
// [Command] makes any program the handler of that loop.
//
// This package is not stable: its names are for the engine, and change without notice.
package nodes
