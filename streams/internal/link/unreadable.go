package link

import (
	"context"
	"fmt"
)

// Unreadable explains why a subject seems to have no last message. The server
// answers "not found" for one that fails its checksum, too, but still counts it.
func (l *Link) Unreadable(ctx context.Context, stream, subject string) error {
	for range 3 { // it may be made and purged meanwhile
		if held, err := l.Subjects(ctx, stream, subject); err != nil || len(held) == 0 {
			return err
		}
		if m, err := l.Last(ctx, stream, subject); err != nil || m.Seq != 0 {
			return err
		}
	}
	return fmt.Errorf("%w: the server cannot read the last message on %s; run `replay verify`", ErrDamaged, subject)
}
