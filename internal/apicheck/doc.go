// Package apicheck compares the module with api.txt, so that a change that would
// break a user's program fails the build. That file lists all of the root package
// and foldgraphtest, and of the rest what a tool needs to read and fold the log.
package apicheck
