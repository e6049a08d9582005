package streams_test

import (
	"testing"

	"github.com/foldgraph/foldgraph/streams"
)

func TestRevisionedKeys(t *testing.T) {
	everywhere(t, func(t *testing.T, s *streams.Store) {
		const a, b, all = "fg.memory.a", "fg.memory.b", "fg.memory.>"
		keys, ctx := s.MemoryKeys(), t.Context()
		scan := func(filter string, after, upTo uint64) (values []string) {
			for _, revision := range collect(t, keys.Scan(ctx, filter, after, upTo)) {
				values = append(values, string(revision.Data))
			}
			return values
		}
		same(t, []uint64{must(keys.Last(ctx, a)).Seq}, 0)

		first := must(keys.Put(ctx, a, 0, []byte("mine")))
		second := must(keys.Put(ctx, a, first, []byte("later")))
		resent := must(keys.Put(ctx, a, 0, []byte("mine")))
		_, err := keys.Put(ctx, a, 0, []byte("a rival's"))
		wantError(t, err, streams.ErrConflict)
		end := must(keys.Put(ctx, b, 0, []byte("other")))

		same(t, []uint64{resent, must(keys.Last(ctx, a)).Seq, must(keys.Last(ctx, all)).Seq}, first, second, end)
		same(t, scan(all, 0, end), "mine", "later", "other")
		same(t, scan(a, first, end), "later")
		same(t, scan(all, 0, second), "mine", "later")
	})
}
