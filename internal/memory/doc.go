// Package memory holds what threads share: JSON values under a namespace and a
// key, and recall of the few that are most relevant to a query.
//
// Every put and delete is a revision of the item's key in a [streams.Keyspace],
// which is the truth. A deletion or an expiry erases the earlier revisions, and
// keeps only who wrote them, and when.
//
// Searches run on an index in the process. It loads only the namespace prefixes
// that it is asked about, and catches up with the stream's leader before each
// search. So a call sees every write that was acknowledged before it began.
//
// Values are JSON values as package events defines them.
package memory
