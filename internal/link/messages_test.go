package link_test

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/internal/link"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestWhatIsPutIsReadBackInOrder(t *testing.T) {
	t.Parallel()
	server := link.New(natstest.Store(t).Conn())
	defer server.Close()
	create := func(ctx context.Context) error {
		return server.EnsureStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}, AllowDirect: true})
	}
	put := func(subject, text string) {
		if _, err := server.Put(t.Context(), &nats.Msg{Subject: subject, Data: []byte(text)}, create); err != nil {
			t.Fatal(err)
		}
	}
	var want, got []string
	for i := range 600 { // more than two pages
		want = append(want, strconv.Itoa(i))
		put("s.wanted", want[i])
		put("s.other", "other")
	}
	for m, err := range server.Messages(t.Context(), "S", "s.wanted", 1) {
		if err != nil {
			t.Fatal(err)
		}
		if got = append(got, string(m.Data)); len(got) == 1 {
			put("s.wanted", "too late")
		}
	}
	if !slices.Equal(got, want[1:]) {
		t.Errorf("got %v", got)
	}
}
