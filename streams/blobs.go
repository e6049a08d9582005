package streams

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/word"
	"github.com/foldgraph/foldgraph/streams/internal/layout"
	"github.com/foldgraph/foldgraph/streams/internal/link"
)

const (
	maxBlobBytes     = 2 * events.MaxStateBytes
	maxBlobNameBytes = 1024
	// maxUploads bounds the blobs that are stored at once, since each takes a subscription.
	maxUploads = 4
	// slowestUpload, in bytes a second, sets how long one attempt at a blob may take.
	slowestUpload = 2 << 20
)

func (s *Store) createBlobs(ctx context.Context) error {
	return s.Retry(ctx, func(ctx context.Context) error {
		_, err := s.link.JS.ObjectStore(ctx, s.names.BlobBucket())
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			err = s.shape().LimitIfRequired(layout.ShareOfBlobs, func(maxBytes int64) error {
				_, err := s.link.JS.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
					Bucket: s.names.BlobBucket(), Description: "foldgraph: workers' states and updates",
					Replicas: s.replicas, MaxBytes: maxBytes,
				})
				return err
			})
		}
		if errors.Is(err, jetstream.ErrBucketExists) {
			return nil
		}
		return err
	})
}

// PutBlob stores an object in the bucket FG_BLOBS, for a state_ref or an update_ref.
func (s *Store) PutBlob(ctx context.Context, name string, data []byte) error {
	switch {
	case s.cfg.Mode == ReadOnly:
		return ErrReadOnly
	case name == "" || len(name) > maxBlobNameBytes:
		return fmt.Errorf("a blob's name has 1 to %d bytes, and this one has %d", maxBlobNameBytes, len(name))
	case len(data) > maxBlobBytes:
		return tooLarge("the blob", len(data), maxBlobBytes)
	}
	select {
	case s.uploads <- struct{}{}:
		defer func() { <-s.uploads }()
	case <-ctx.Done():
		return ctx.Err()
	}
	limit := s.link.Attempt + time.Duration(len(data)/slowestUpload)*time.Second
	err := s.link.DoWithin(ctx, limit, func(ctx context.Context) error {
		bucket, err := s.link.JS.ObjectStore(ctx, s.names.BlobBucket())
		if errors.Is(err, jetstream.ErrBucketNotFound) && s.knowsLayout() == nil {
			err = s.createBlobs(ctx)
			if err == nil {
				bucket, err = s.link.JS.ObjectStore(ctx, s.names.BlobBucket())
			}
		}
		if err != nil {
			return err
		}
		// Chunks are large, since the server rewrites a block for each that is erased.
		options := &jetstream.ObjectMetaOptions{ChunkSize: uint32(s.MaxMessage())}
		_, err = bucket.Put(ctx, jetstream.ObjectMeta{Name: name, Opts: options}, bytes.NewReader(data))
		return err
	})
	if err != nil {
		return fmt.Errorf("store the blob %q: %w", name, err)
	}
	return nil
}

// Blob returns an object of the bucket FG_BLOBS. It fails with [ErrNotFound],
// [ErrTooLarge] or [ErrDamaged] for what a worker may have got wrong.
func (s *Store) Blob(ctx context.Context, name string) ([]byte, error) {
	data, err := s.readBlob(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("the blob %.100q: %w", name, err)
	}
	return data, nil
}

// readBlob does not use the library's reader, which waits for chunks that a
// worker has announced and never sent.
func (s *Store) readBlob(ctx context.Context, name string) ([]byte, error) {
	meta, err := s.blobMeta(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case meta == nil || meta.Deleted:
		return nil, ErrNotFound
	case meta.Size > maxBlobBytes:
		return nil, tooLarge("it", int(min(meta.Size, 1<<31-1)), maxBlobBytes)
	}
	data := make([]byte, 0, meta.Size)
	for chunk, err := range s.messages(ctx, s.names.BlobStream(), s.names.BlobChunks(meta.NUID), 0) {
		if err != nil {
			return nil, err
		}
		data = append(data, chunk.Data...)
		if uint64(len(data)) > meta.Size {
			break
		}
	}
	sum := sha256.Sum256(data)
	want, err := jetstream.DecodeObjectDigest(meta.Digest)
	if uint64(len(data)) != meta.Size || err == nil && !bytes.Equal(want, sum[:]) {
		return nil, fmt.Errorf("%w: it does not match its size and digest", ErrDamaged)
	}
	return data, nil
}

func (s *Store) blobSubject(name string) string {
	return s.names.BlobMeta(base64.URLEncoding.EncodeToString([]byte(name)))
}

// blobMeta returns nil if name has no description that is safe to follow.
func (s *Store) blobMeta(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	if name == "" || len(name) > maxBlobNameBytes {
		return nil, nil
	}
	m, err := s.link.Last(ctx, s.names.BlobStream(), s.blobSubject(name))
	meta := new(jetstream.ObjectInfo)
	if json.Unmarshal(m.Data, meta) != nil || !word.IsPlain(meta.NUID) {
		meta = nil
	}
	return meta, link.UnlessNoStream(err)
}

// RemoveBlobs erases the objects of the bucket FG_BLOBS whose names doomed picks. Bytes
// that were only removed would be out of the reach of their thread's erasure.
func (s *Store) RemoveBlobs(ctx context.Context, doomed func(name string) bool) error {
	if err := s.writable(); err != nil {
		return err
	}
	return s.removeBlobs(ctx, doomed)
}

func (s *Store) removeBlobs(ctx context.Context, doomed func(name string) bool) error {
	subjects, err := s.link.Subjects(ctx, s.names.BlobStream(), s.names.BlobMeta("*"))
	for _, subject := range subjects {
		name, malformed := base64.URLEncoding.DecodeString(layout.LastToken(subject))
		if err == nil && malformed == nil && doomed(string(name)) {
			err = s.removeBlob(ctx, string(name), true)
		}
	}
	return link.UnlessNoStream(err)
}

func (s *Store) removeBlob(ctx context.Context, name string, erase bool) error {
	meta, err := s.blobMeta(ctx, name)
	if meta == nil {
		return err
	}
	stream, whole := s.names.BlobStream(), span{below: link.Everything}
	if err := s.removeSpan(ctx, stream, s.names.BlobChunks(meta.NUID), whole, erase); err != nil {
		return link.UnlessNoStream(err)
	}
	return link.UnlessNoStream(s.removeSpan(ctx, stream, s.blobSubject(name), whole, false))
}
