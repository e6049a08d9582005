package feed

// KeepOneFold makes the feed fold a thread again whenever another has come between.
func (f *Feed) KeepOneFold() { f.folds.limit = 0 }
