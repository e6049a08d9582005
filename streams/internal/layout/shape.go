package layout

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/streams/internal/link"
)

// Share is a stream's part of the store's size limit, in percent. A server reserves
// each stream's limit, so the shares together stay within the whole.
type Share int64

// The shares. The streams of the log divide theirs evenly.
const (
	ShareOfLog       Share = 40
	ShareOfData      Share = 20
	ShareOfMemory    Share = 15
	ShareOfPositions Share = 1
	ShareOfUsers     Share = 1
	ShareOfLedger    Share = 4
	ShareOfNotices   Share = 4
	ShareOfRejected  Share = 1

	// These apply only in an account that requires a limit of every stream.
	ShareOfWakes     Share = 4
	ShareOfLimits    Share = 1
	ShareOfBlobs     Share = 4
	ShareOfTasks     Share = 3
	ShareOfSnapshots Share = 2
)

// Of returns this share of a limit, or 0 if there is no limit.
func (s Share) Of(limit int64) int64 {
	if limit <= 0 {
		return 0
	}
	return max(limit/100*int64(s), 1)
}

// Whole returns the limit of which so many bytes are this share.
func (s Share) Whole(bytes int64) int64 { return max(bytes, 0) / int64(s) * 100 }

// Shape is what the streams of one store have in common.
type Shape struct {
	Replicas int
	MaxBytes int64 // of the whole store; 0 is no limit
	// Embedded means that MaxBytes bounds the server, and not its streams.
	Embedded bool
}

// EnsureDerived creates a stream that may be deleted, unless it exists.
func (s Shape) EnsureDerived(ctx context.Context, server *link.Link, config jetstream.StreamConfig, share Share) error {
	return s.LimitIfRequired(share, func(maxBytes int64) error {
		config.MaxBytes = maxBytes
		return server.EnsureStream(ctx, Derived(config, s.Replicas))
	})
}

// LimitIfRequired creates a stream with no limit or, if the account requires one, with its share.
func (s Shape) LimitIfRequired(share Share, create func(maxBytes int64) error) error {
	err := create(0)
	if link.CodeOf(err) == link.CodeLimitRequired && s.MaxBytes > 0 {
		return create(share.Of(s.MaxBytes))
	}
	return err
}

// EnsureBounded creates a derived stream that drops its oldest messages at config.MaxBytes.
// It gets less if that is more than its share of the store, or than the account allows.
func (s Shape) EnsureBounded(ctx context.Context, server *link.Link, config jetstream.StreamConfig, share Share) error {
	_, err := server.FindStream(ctx, config, false)
	if !link.IsNoStream(err) {
		return err
	}
	limits := []int64{share.Of(s.MaxBytes)}
	if !s.Embedded {
		storage, perStream, err := s.accountLimits(ctx, server)
		if err != nil {
			return err
		}
		limits = append(limits, share.Of(storage), perStream)
	}
	for _, limit := range limits {
		if limit > 0 {
			config.MaxBytes = min(config.MaxBytes, limit)
		}
	}
	config = Derived(config, s.Replicas)
	err = server.EnsureStream(ctx, config)
	if errors.Is(err, link.ErrFull) { // the server cannot reserve that much
		config.MaxBytes, config.MaxMsgs = 0, 10_000
		err = server.EnsureStream(ctx, config)
	}
	return err
}

// accountLimits returns what the account lets one replica of all streams hold, and of
// one stream. A value below 1 is no limit.
func (s Shape) accountLimits(ctx context.Context, server *link.Link) (storage, perStream int64, _ error) {
	var account *jetstream.AccountInfo
	err := server.Do(ctx, func(ctx context.Context) (err error) {
		account, err = server.JS.AccountInfo(ctx)
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	if tier, tiered := account.Tiers["R"+strconv.Itoa(s.Replicas)]; tiered {
		return tier.Limits.MaxStore, tier.Limits.StoreMaxStreamBytes, nil
	}
	return account.Limits.MaxStore / int64(max(s.Replicas, 1)), account.Limits.StoreMaxStreamBytes, nil
}
