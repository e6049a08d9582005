package streams

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// messageOverhead is about what a copied event takes beyond its own bytes: its subject, headers and frame.
const messageOverhead = 200

// checkRoom fails with [ErrFull] unless the streams, and their account, have room for
// so many more bytes. A server that reaches an account's limit within a batch stores
// a part of that batch, and does not answer.
func (s *Store) checkRoom(ctx context.Context, needed map[string]int) error {
	total := 0
	for stream, bytes := range needed {
		info, err := s.link.FindStream(ctx, jetstream.StreamConfig{Name: stream}, false)
		if err != nil {
			return err
		}
		if err := fits(bytes, info.State.Bytes, info.Config.MaxBytes); err != nil {
			return err
		}
		total += bytes
	}
	var account *jetstream.AccountInfo
	err := s.Retry(ctx, func(ctx context.Context) (err error) {
		account, err = s.link.JS.AccountInfo(ctx)
		return err
	})
	if err != nil {
		return err
	}
	tier, tiered := account.Tiers[fmt.Sprint("R", s.replicas)]
	if !tiered {
		tier = account.Tier
	}
	return fits(total, tier.Store, tier.Limits.MaxStore)
}

// fits takes a limit of 0 or less for none.
func fits(bytes int, used uint64, limit int64) error {
	room := max(limit-int64(used), 0)
	if limit > 0 && int64(bytes) > room {
		return fmt.Errorf("%w: the copy needs %d bytes, and there is room for %d; "+
			"delete or prune threads, free disk space, or raise the limit", ErrFull, bytes, room)
	}
	return nil
}
