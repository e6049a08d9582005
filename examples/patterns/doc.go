// Package patterns holds a graph file for each of the 43 Workflow Patterns. docs/patterns.md rates them.
package patterns
