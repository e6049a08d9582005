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
)

const (
	maxBlobBytes     = 2 * events.MaxStateBytes
	maxBlobNameBytes = 1024
	blobChunkBytes   = 128 << 10
	// slowestUpload, in bytes a second, sets how long one attempt at a blob may take.
	slowestUpload = 2 << 20
)

func (s *Store) createBlobs(ctx context.Context) error {
	return s.Retry(ctx, func(ctx context.Context) error {
		_, err := s.js.ObjectStore(ctx, s.names.blobBucket())
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			_, err = s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
				Bucket: s.names.blobBucket(), Description: "foldgraph: workers' states and updates", Replicas: s.replicas,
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
	limit := s.link.attempt + time.Duration(len(data)/slowestUpload)*time.Second
	err := s.link.retryLibrary(ctx, limit, func(ctx context.Context) error {
		bucket, err := s.js.ObjectStore(ctx, s.names.blobBucket())
		if errors.Is(err, jetstream.ErrBucketNotFound) && s.knowsLayout() == nil {
			if err = s.createBlobs(ctx); err == nil {
				bucket, err = s.js.ObjectStore(ctx, s.names.blobBucket())
			}
		}
		if err != nil {
			return err
		}
		options := &jetstream.ObjectMetaOptions{ChunkSize: uint32(min(blobChunkBytes, s.limits.message))}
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
	for chunk, err := range s.messages(ctx, s.names.blobStream(), s.names.blobChunks(meta.NUID), 0) {
		if err != nil {
			return nil, err
		}
		if data = append(data, chunk.data...); uint64(len(data)) > meta.Size {
			break
		}
	}
	sum := sha256.Sum256(data)
	if want, err := jetstream.DecodeObjectDigest(meta.Digest); uint64(len(data)) != meta.Size || err == nil && !bytes.Equal(want, sum[:]) {
		return nil, fmt.Errorf("%w: it does not match its size and digest", ErrDamaged)
	}
	return data, nil
}

func (s *Store) blobSubject(name string) string {
	return s.names.blobMeta(base64.URLEncoding.EncodeToString([]byte(name)))
}

// blobMeta returns nil if name has no description that is safe to follow.
func (s *Store) blobMeta(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	if name == "" || len(name) > maxBlobNameBytes {
		return nil, nil
	}
	m, err := s.last(ctx, s.names.blobStream(), s.blobSubject(name))
	meta := new(jetstream.ObjectInfo)
	if json.Unmarshal(m.data, meta) != nil || !plainToken.MatchString(meta.NUID) {
		meta = nil
	}
	return meta, unlessNoStream(err)
}

func (s *Store) blobNames(ctx context.Context) (names []string, _ error) {
	subjects, err := s.subjects(ctx, s.names.blobStream(), s.names.blobMeta("*"))
	for _, subject := range subjects {
		if name, err := base64.URLEncoding.DecodeString(lastToken(subject)); err == nil {
			names = append(names, string(name))
		}
	}
	return names, unlessNoStream(err)
}

func (s *Store) removeBlob(ctx context.Context, name string, erase bool) error {
	meta, err := s.blobMeta(ctx, name)
	if meta == nil {
		return err
	}
	for _, subject := range []string{s.names.blobChunks(meta.NUID), s.blobSubject(name)} {
		if err := s.removeSpan(ctx, s.names.blobStream(), subject, span{below: everything}, erase); err != nil {
			return unlessNoStream(err)
		}
	}
	return nil
}
