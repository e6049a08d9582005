package fold

// Forwarded returns the signals that are for the running subgraph with this thread
// ID, and the ticket of its task.
func (t *Thread) Forwarded(child string) (ticket string, signals []*Signal) {
	for at := range t.superstep.tasks {
		task := &t.superstep.tasks[at]
		if len(task.forwarded) == 0 || !task.awaits() {
			continue
		}
		if t.superstep.child(at).Thread(t.record.Thread) == child {
			return t.superstep.ticket(at), task.forwarded
		}
	}
	return "", nil
}
