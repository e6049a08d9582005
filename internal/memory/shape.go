package memory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/streams"
)

// shape is the stored length of one model's vectors in one namespace. It lets a
// put check its vector with one read, where the index would load the namespace.
type shape struct {
	Format int `json:"format"`
	Length int `json:"length"`
}

// claimShape refuses a vector whose length differs from its neighbours', and
// records the length of a namespace's first.
func (m *Memory) claimShape(ctx context.Context, d *draft) error {
	for {
		known, parent, err := m.checkShape(ctx, d)
		if err != nil || known {
			return err
		}
		data, err := events.Marshal(shape{Format: format, Length: len(d.Vector) / 4})
		if err != nil {
			return err
		}
		err = m.log.append(ctx, m.log.subjects.shape(d.Namespace, d.Model), parent, data)
		if !errors.Is(err, streams.ErrConflict) {
			return err
		}
	}
}

// checkShape reports whether d's length is on record already. Another length
// on record binds only while some item has it.
func (m *Memory) checkShape(ctx context.Context, d *draft) (known bool, seq uint64, err error) {
	if d.Vector == nil {
		return true, 0, nil
	}
	msg, err := m.log.last(ctx, m.log.subjects.shape(d.Namespace, d.Model))
	if err != nil || msg.Seq == 0 {
		return false, 0, err
	}
	var stored shape
	if err := events.Unmarshal(msg.Data, &stored); err != nil {
		return false, 0, fmt.Errorf("message %d of the memory stream is damaged: %w", msg.Seq, err)
	}
	if stored.Format > format {
		return false, 0, newerFormat(stored.Format)
	}
	length := len(d.Vector) / 4
	if stored.Length == length {
		return true, msg.Seq, nil
	}
	all, err := m.items(ctx, d.Namespace)
	if err != nil {
		return false, 0, err
	}
	defer all.release()
	for _, h := range all {
		e := h.entry
		isNeighbour := e.hasVector() && e.model.Value() == d.Model && slices.Equal(e.space.namespace, d.Namespace)
		if n := e.vector.length(); isNeighbour && n != length {
			return false, 0, wrongLength(length, n, d.Model, d.Namespace)
		}
	}
	return false, msg.Seq, nil
}

func wrongLength(got, want int, model string, ns Namespace) error {
	return refusal.WrongCall("the vector has the wrong length: %d dimensions, where the vectors of %s in %s have %d",
		got, describeModel(model), ns, want)
}

func describeModel(model string) string {
	if model == "" {
		return "no named model"
	}
	return fmt.Sprintf("the model %q", model)
}
