package fold

import "github.com/foldgraph/foldgraph/internal/leaf/refusal"

// CheckGraph refuses to use a thread of the graph has with the graph wants. A
// thread that has had no run has no graph yet, and an empty wants is any graph.
func CheckGraph(thread, has, wants string) error {
	if has == "" || wants == "" || has == wants {
		return nil
	}
	return refusal.WrongCall("the thread %q belongs to the graph %q, not %q; use another thread", thread, has, wants)
}
