package events

// These are the questions that one record answers by itself, for readers that
// must not fold. What a record did to its thread is in the fold's Effects.

// IsCheckpoint reports whether the record is a step.
func (h *Header) IsCheckpoint() bool { return h.Type == TypeBarrier }

// IsTombstone reports whether the record deletes its thread.
func (h *Header) IsTombstone() bool { return h.Type == TypeDelete }

// IsTombstone is [Header.IsTombstone] for a record's bytes. It is false for those that cannot be read.
func IsTombstone(record []byte) bool {
	h, err := ParseHeader(record)
	return err == nil && h.IsTombstone()
}

// Unfinished reports whether the thread has a running or queued run, or a timer.
func (h *Header) Unfinished() bool {
	return h.Status != Deleted && (h.Status == Running || h.Queued > 0 || h.Due != 0)
}

// NeedsWork reports whether a runner should look at the thread: it is unfinished,
// has tasks to free, or is a subgraph whose owner may wait for it.
func (h *Header) NeedsWork() bool {
	return h.Unfinished() || h.Abandons || h.Status != Deleted && h.Owner != ""
}

// ByRunner reports whether the record is one that a runner writes as it drives the thread.
func (h *Header) ByRunner() bool {
	switch h.Type {
	case TypeBarrier, TypeClaim, TypeRetry, TypeInterrupt, TypeRace, TypeHandback:
		return h.Runner != ""
	}
	return false
}

// AsksMidRun reports whether tasks have asked a question while their siblings go on.
func (h *Header) AsksMidRun() bool { return h.Type == TypeInterrupt }

// MayEndRun is true wherever [Record.EndsRun] is, and for an edit, which a
// header does not tell from a run's last step.
func (h *Header) MayEndRun() bool {
	switch h.Type {
	case TypePause, TypeCancel, TypeDequeue:
		return true
	case TypeBarrier:
		return h.Status != Running
	}
	return false
}

// EndsRun reports whether the record stops a run, or withdraws a queued one.
func (r *Record) EndsRun() bool { return r.MayEndRun() && !r.IsEdit() }

// IsEdit reports whether the record is an update, a rewind, a migration or a fork.
func (r *Record) IsEdit() bool {
	byRun := r.Source == SourceInput || r.Source == SourceLoop || r.Source == SourceUndo
	return r.Type == TypeFork || r.Type == TypeBarrier && !byRun
}

// ForkedFrom is the checkpoint that the thread is a copy of, if the record ends that copy. Otherwise it is nil.
func (r *Record) ForkedFrom() *Place {
	if r.Type != TypeFork {
		return nil
	}
	return r.From
}

// Definition is the version that the record names, or empty.
func (r *Record) Definition() string {
	if r.Version == "" && r.Run != nil {
		return r.Run.Version
	}
	return r.Version
}
