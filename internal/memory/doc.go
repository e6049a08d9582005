// Package memory holds what threads share: JSON values under a namespace and a
// key, and recall of the few that are most relevant to a query.
//
// Every put and delete is a revision in one JetStream stream, appended by
// compare-and-set on the item's own subject. That stream is the truth. A
// deletion or an expiry erases the earlier revisions, but for who and when. Searches
// run on an index in the process, which loads only the namespace prefixes that
// it is asked about and catches up with the stream's leader before each search.
// So a call sees every write that was acknowledged before it began.
//
// Values are JSON values as package events defines them.
package memory
