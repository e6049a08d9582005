package memory

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
	"github.com/foldgraph/foldgraph/streams"
)

// onDisk returns a memory, and a check of whether its files hold a text.
func onDisk(t *testing.T) (*Memory, func(text string, want bool)) {
	t.Parallel()
	dir := t.TempDir()
	return open(t, natstest.Open(t, streams.Config{Dir: dir, LazySync: true}), nil), func(text string, want bool) {
		t.Helper()
		if files := natstest.FilesHolding(t, dir, text); (len(files) > 0) != want {
			t.Errorf("%s is in the files %v", text, files)
		}
	}
}

// story is a history in short: each revision's number, writer and value.
func story(t *testing.T, m *Memory, key string) (lines []string) {
	t.Helper()
	items, err := m.History(t.Context(), alice, key, 0)
	succeed(t, err)
	for _, item := range items {
		what := fmt.Sprintf("%.9v", item.Value)
		if item.Deleted && item.Value == nil {
			what = "deleted"
		} else if item.Erased && item.Value == nil && item.UpdatedAt != 0 {
			what = "erased"
		}
		lines = append(lines, fmt.Sprint(item.Revision, " ", item.Writer.Actor, " ", what))
	}
	return lines
}

func by(actor string) PutOptions { return PutOptions{Writer: Writer{Actor: actor}} }

func TestADeleteErasesEveryRevisionAndKeepsWhoWroteIt(t *testing.T) {
	m, holds := onDisk(t)
	large, shared := strings.Repeat("large-secret", 10_000), strings.Repeat("shared", 20_000)
	mustPut(t, m, alice, "card", "small-secret", PutOptions{Text: "text-secret", Vector: []float32{1, 2, 3}, Writer: Writer{Actor: "ann"}})
	mustPut(t, m, alice, "card", large, by("ben"))
	mustPut(t, m, alice, "card", shared, by("cy"))
	mustPut(t, m, alice, "other", shared)
	secrets := []string{"small-secret", "text-secret", "large-secret", "AACAPwAAAEAAAEBA"} // the last is the vector
	for _, secret := range secrets {
		holds(secret, true)
	}
	_, err := m.Delete(t.Context(), alice, "card", DeleteOptions{Writer: Writer{Actor: "dee"}})
	succeed(t, err)
	for _, secret := range secrets {
		holds(secret, false)
	}
	other, err := m.Get(t.Context(), alice, "other")
	succeed(t, err)
	equal(t, other.Value, any(shared))

	mustPut(t, m, alice, "card", large, by("eve"))
	equal(t, story(t, m, "card"), []string{"5 eve large-sec", "4 dee deleted", "3 cy erased", "2 ben erased", "1 ann erased"})
}

func TestAnExpiredItemIsErased(t *testing.T) {
	m, holds := onDisk(t)
	ctx, sweeper := t.Context(), m.NewSweeper()
	for _, key := range []string{"read", "replaced", "deleted", "swept", "renewed"} {
		mustPut(t, m, alice, key, key+"-secret", by("ann"))
		mustPut(t, m, alice, key, key+"-secret", PutOptions{TTL: time.Hour, Writer: Writer{Actor: "ben"}})
	}
	succeed(t, sweeper.Sweep(ctx))
	mustPut(t, m, alice, "renewed", "kept", by("cy"))
	later := m.now().Add(2 * time.Hour)
	m.now = func() events.Time { return later }

	for _, step := range []struct {
		key  string
		meet func()
	}{
		{"read", func() { _, err := m.Get(ctx, alice, "read"); failed(t, err, ErrNotFound, "read") }},
		{"replaced", func() { mustPut(t, m, alice, "replaced", "new", by("cy")) }},
		{"deleted", func() { _, err := m.Delete(ctx, alice, "deleted", DeleteOptions{}); succeed(t, err) }},
		{"swept", func() { succeed(t, sweeper.Sweep(ctx)) }},
	} {
		holds(step.key+"-secret", true)
		step.meet()
		holds(step.key+"-secret", false)
	}
	equal(t, story(t, m, "swept"), []string{"2 ben erased", "1 ann erased"})
	equal(t, story(t, m, "replaced"), []string{"3 cy new", "2 ben erased", "1 ann erased"})
	equal(t, story(t, m, "renewed"), []string{"3 cy kept", "2 ben renewed-s", "1 ann renewed-s"})
	equal(t, keys(mustSearch(t, m, alice, Query{})), "renewed replaced")
}

func TestItemsThatFormat1DeletedAreErased(t *testing.T) {
	m, holds := onDisk(t)
	ctx := t.Context()
	store := func(key string, r record) {
		subject := m.log.subjects.item(alice, key)
		head, parent, err := m.head(ctx, subject)
		succeed(t, err)
		r.Format, r.Namespace, r.Key, r.Revision, r.UpdatedAt = 1, alice, key, 1, m.now()
		if head != nil {
			r.Revision = head.Revision + 1
		}
		data, err := events.Marshal(r)
		succeed(t, err)
		succeed(t, m.log.append(ctx, subject, parent, data))
	}
	content := []byte(`{"value":"shared-secret"}`)
	shared := &blob{Digest: events.DigestOf(content), Size: len(content), PartSize: 100}
	succeed(t, m.log.append(ctx, m.log.subjects.part(shared, 0), 0, content))
	for _, key := range []string{"again", "swept"} {
		store(key, record{Content: fmt.Appendf(nil, `{"value":"%s-secret"}`, key)})
		store(key, record{Blob: shared})
		store(key, record{Deleted: true})
	}
	store("swept", record{Content: []byte(`{"value":"new"}`)})
	store("live", record{Blob: shared})

	holds("again-secret", true)
	_, err := m.Delete(ctx, alice, "again", DeleteOptions{})
	succeed(t, err)
	holds("again-secret", false)
	holds("swept-secret", true)
	succeed(t, m.NewSweeper().Sweep(ctx))
	holds("swept-secret", false)
	equal(t, story(t, m, "swept"), []string{"4  new", "3  deleted", "2  erased", "1  erased"})
	equal(t, story(t, m, "live"), []string{"1  shared-se"})
	_, err = m.Delete(ctx, alice, "live", DeleteOptions{})
	succeed(t, err)
	holds("shared-secret", false)
}

func TestAnErasureNeverTakesTheContentOfALaterPut(t *testing.T) {
	m, _ := onDisk(t)
	ctx, large := t.Context(), strings.Repeat("x", 70_000)
	for range 10 {
		mustPut(t, m, alice, "k", large)
		var racing sync.WaitGroup
		errs := make([]error, 3)
		racing.Go(func() { _, errs[0] = m.Delete(ctx, alice, "k", DeleteOptions{}) })
		racing.Go(func() { _, errs[1] = m.Put(ctx, alice, "k", large, PutOptions{}) })
		racing.Go(func() { _, errs[2] = m.Search(ctx, alice, Query{Text: "x"}) })
		racing.Wait()
		for _, err := range errs {
			succeed(t, err)
		}
		items, err := m.History(ctx, alice, "k", 1)
		succeed(t, err)
		if !items[0].Deleted && items[0].Value != large {
			t.Fatalf("the item is %.100v", items[0])
		}
	}
}
