package embedded

import "time"

// Repaired returns when a repair last dropped anything, or the zero time.
func (s *Supervisor) Repaired() time.Time { return s.dir.files().Repaired() }
