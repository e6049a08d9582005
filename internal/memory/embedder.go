package memory

import (
	"context"
	"slices"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// Embedder turns texts into vectors. Its methods may be called concurrently.
type Embedder interface {
	// Model names the vectors' model. It is stored with each of them.
	Model() string
	// Embed returns one vector for each text, in order. No text is empty.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// EmbedFunc makes an [Embedder] of a function.
func EmbedFunc(model string, embed func(ctx context.Context, texts []string) ([][]float32, error)) Embedder {
	return embedFunc{model, embed}
}

type embedFunc struct {
	model string
	embed func(context.Context, []string) ([][]float32, error)
}

func (f embedFunc) Model() string { return f.model }

func (f embedFunc) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return f.embed(ctx, texts)
}

// modelOf checks a vector that a caller gave, if any, and names its model.
func (m *Memory) modelOf(vector []float32, model string) (string, error) {
	if m.embedder != nil {
		if model != "" && model != m.embedder.Model() {
			return "", refusal.WrongCall("the call names the model %q, but the embedder's model is %q",
				model, m.embedder.Model())
		}
		model = m.embedder.Model()
	}
	if vector == nil {
		return "", nil
	}
	return model, checkVector(vector)
}

// embed calls the embedder and checks its answer.
func (m *Memory) embed(ctx context.Context, texts []string) ([][]float32, error) {
	model := m.embedder.Model()
	vectors, err := m.embedder.Embed(ctx, texts)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fail(kindOf(err), "the embedder %q failed: %w", model, err)
	case len(vectors) != len(texts):
		return nil, fail(ErrUnavailable, "the embedder %q returned %d vectors for %d texts",
			model, len(vectors), len(texts))
	}
	for _, vector := range vectors {
		if err := checkVector(vector); err != nil {
			return nil, fail(ErrUnavailable, "the embedder %q returned a bad vector: %s", model, err.Error())
		}
	}
	return vectors, nil
}

// embedDrafts gives a vector to each draft that waits for one.
func (m *Memory) embedDrafts(ctx context.Context, drafts []*draft) error {
	drafts = slices.DeleteFunc(slices.Clone(drafts), func(d *draft) bool { return d.text == "" })
	if len(drafts) == 0 {
		return nil
	}
	texts := make([]string, len(drafts))
	for i, d := range drafts {
		texts[i] = d.text
	}
	vectors, err := m.embed(ctx, texts)
	if err != nil {
		return err
	}
	for i, d := range drafts {
		d.Vector, d.Model, d.text = encodeVector(vectors[i]), m.embedder.Model(), ""
	}
	return nil
}
