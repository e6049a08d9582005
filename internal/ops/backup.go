package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/backup"
	"github.com/foldgraph/foldgraph/internal/history"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/ledger"
	"github.com/foldgraph/foldgraph/internal/notice"
	"github.com/foldgraph/foldgraph/streams"
)

// BackupRequest names the directory of a backup.
type BackupRequest struct {
	Caller
	Dir string
	// Progress, if set, is called for each item that is written or restored.
	Progress func()
}

// BackupResult is the result of a backup or a restore.
type BackupResult struct {
	Dir    string      `json:"dir"`
	Time   events.Time `json:"time"`   // when the backup began
	Events int         `json:"events"` // in its files
	// CallbackKeyLeft means that the backup has a key for callbacks, and the restored store has no place for one.
	CallbackKeyLeft bool `json:"-"`
}

func (r BackupRequest) check() error {
	if r.Dir == "" {
		return refusal.WrongCall("the directory of the backup has no name")
	}
	return nil
}

func (r BackupRequest) count(result *BackupResult, item streams.Item) {
	if item.Type == streams.ItemWrite || item.Type == streams.ItemRecord {
		result.Events++
	}
	if r.Progress != nil {
		r.Progress()
	}
}

// Backup writes all of the store's truth to a new directory. The store may be in use, and is only read.
func (e *Engine) Backup(ctx context.Context, request BackupRequest) (*BackupResult, error) {
	if err := cmp.Or(e.admitOnStore(ctx, request.Caller, administer), request.check()); err != nil {
		return nil, err
	}
	callbackKey, err := e.store.StoredCallbackKey()
	if err != nil {
		return nil, err
	}
	result := &BackupResult{Dir: request.Dir}
	manifest, err := backup.Write(request.Dir, func(emit func(streams.Item) error) error {
		counted := func(item streams.Item) error {
			request.count(result, item)
			return emit(item)
		}
		return e.store.Dump(ctx, streams.Dump{Each: counted, TombstoneOf: tombstoneOf, MayHaveNotice: mayHaveNotice})
	}, callbackKey)
	if err != nil {
		return nil, err
	}
	result.Time = manifest.Time
	return result, nil
}

func tombstoneOf(entry streams.LedgerEntry) string {
	leaf, err := ledger.ParseLeaf(entry)
	if err != nil || leaf.Kind != ledger.KindDeletion {
		return ""
	}
	return leaf.Deletion.ID
}

func mayHaveNotice(record []byte) bool {
	header, err := events.ParseHeader(record)
	return err == nil && notice.MayBeDue(header, record)
}

// Restore checks a backup, and then fills an empty store with it. No engine can open that
// store until it has finished. One that was cut short may be repeated.
func Restore(ctx context.Context, cfg streams.Config, request BackupRequest) (_ *BackupResult, err error) {
	if err := cmp.Or(checkRequest(request.Caller, administer), request.check()); err != nil {
		return nil, err
	}
	from, err := backup.Open(ctx, request.Dir)
	if err != nil {
		return nil, err
	}
	to, err := streams.BeginRestore(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	result, err := restoreInto(ctx, from, to, request, cmp.Or(cfg.Logger, zap.NewNop()))
	if err != nil {
		return nil, fmt.Errorf("the restore has not finished, so repeat it: %w", err)
	}
	return result, nil
}

func restoreInto(
	ctx context.Context, from *backup.Backup, to *streams.Restore, request BackupRequest, logger *zap.Logger,
) (*BackupResult, error) {
	result := &BackupResult{Dir: request.Dir, Time: from.Time}
	for _, item := range from.Plan {
		to.Plan(item)
	}
	err := from.Each(ctx, func(item streams.Item) error {
		request.count(result, item)
		return to.Add(ctx, item)
	})
	if err == nil {
		err = to.Flush(ctx)
	}
	if err == nil && from.CallbackKey != "" {
		var kept bool
		kept, err = to.Store().SetCallbackKey(from.CallbackKey)
		result.CallbackKeyLeft = !kept
	}
	if err != nil {
		return nil, err
	}
	publisher := notice.Publisher{Store: to.Store(), Reader: New(Backend{Store: to.Store()}).reader}
	for _, record := range to.NoticesDue() {
		err := sendNotice(ctx, publisher, record)
		if streams.IsTransient(err) {
			return nil, err
		}
		if err != nil && !errors.Is(err, history.ErrNoThread) { // a damaged thread does not stop the others
			logger.Warn("a run has no notice", zap.String("key", string(record.Key)), zap.Error(err))
		}
	}
	return result, to.Finish(ctx)
}

func sendNotice(ctx context.Context, publisher notice.Publisher, record streams.RecordRef) error {
	data, err := publisher.Reader.RecordAt(ctx, record.Key, record.Seq)
	if err != nil || data == nil {
		return err
	}
	header, err := events.ParseHeader(data)
	if err != nil {
		return err
	}
	event, err := publisher.Reader.EventAt(ctx, nil, header, record.Seq)
	if err != nil {
		return err
	}
	return publisher.Publish(ctx, event)
}
