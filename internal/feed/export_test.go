package feed

// KeepOneFold makes the feed read a thread alone whenever another has come between.
func (f *Feed) KeepOneFold() { f.folds.limit = 0 }
