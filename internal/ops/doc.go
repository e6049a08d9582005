// Package ops holds every operation on threads, graphs and memory. The Go API, the
// commands, NATS, HTTP and the inspector only decode a request, call an [Engine],
// and encode the result, so each rule here holds for all of them.
//
// Every request embeds a [Caller], and every operation begins with [Engine.admit],
// which applies the rules of access.go on who may do what.
// An operation that changes a thread decides on the thread's actor, under
// compare-and-set. [Code] classifies every error, and no error names a flag or a
// key of any front: see [refusal.Hints].
//
// A run is one input's way through a graph. A call is one start or one resume of
// a run, and the first call has the run's ID.
package ops
