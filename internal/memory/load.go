package memory

import (
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	embedBatch  = 128
	loadWriters = 32
)

// LoadOptions are the optional parts of a load.
type LoadOptions struct {
	// Namespace is for the lines that name none.
	Namespace Namespace
	// Model is for the lines that have a vector and name no model.
	Model  string
	Writer Writer
	// Progress is called once all lines are read, and then as the counts rise,
	// by one goroutine at a time.
	Progress func(Progress)
}

// Progress counts the items of a load. All are embedded before any is stored.
type Progress struct {
	Total    int `json:"total"`
	Embedded int `json:"embedded"` // of those that need the embedder
	Stored   int `json:"stored"`
}

// Load puts the items of a JSON Lines file, and returns how many it stored. A
// line has "namespace", "key" and "value", and may have "text", "vector",
// "model" and "ttl". Lines of one key become its revisions, in order.
//
// Load reads, checks and embeds the whole file first, so a bad line or a failed
// embedder stores nothing. Only an outage of the store, or the end of the
// context, leaves some items stored and others not.
func (m *Memory) Load(ctx context.Context, file io.Reader, options LoadOptions) (stored int, err error) {
	l := &loader{memory: m, options: options}
	if err := l.prepare(ctx, file); err != nil {
		return 0, fmt.Errorf("%w; nothing was stored", err)
	}
	if err := l.store(ctx); err != nil {
		return l.progress.Stored, fmt.Errorf("%w; at least %d of %d items were stored, "+
			"and loading the file again completes them",
			err, l.progress.Stored, l.progress.Total)
	}
	return l.progress.Stored, nil
}

// CheckFile returns the fault that [Memory.Load] would find in a file itself.
// It needs no store, and calls no embedder.
func (o Options) CheckFile(ctx context.Context, file io.Reader, options LoadOptions) error {
	l := &loader{memory: &Memory{embedder: o.Embedder, closed: new(atomic.Bool)}, options: options}
	err := l.read(ctx, file)
	if err == nil {
		_, err = l.firstOfEachShape()
	}
	if err != nil {
		return fmt.Errorf("%w; nothing was stored", err)
	}
	return nil
}

type loader struct {
	memory  *Memory
	options LoadOptions
	drafts  []*draft
	lines   []int // of each draft

	mu       sync.Mutex
	progress Progress
}

func (l *loader) advance(counter *int, by int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*counter += by
	if l.options.Progress != nil {
		l.options.Progress(l.progress)
	}
}

func (l *loader) read(ctx context.Context, file io.Reader) error {
	return eachLine(ctx, file, func(number int, line []byte) error {
		d, err := l.parseLine(line)
		l.drafts, l.lines = append(l.drafts, d), append(l.lines, number)
		return err
	})
}

func (l *loader) prepare(ctx context.Context, file io.Reader) error {
	if err := l.read(ctx, file); err != nil {
		return err
	}
	l.advance(&l.progress.Total, len(l.drafts))
	waiting := slices.DeleteFunc(slices.Clone(l.drafts), func(d *draft) bool { return d.text == "" })
	for batch := range slices.Chunk(waiting, embedBatch) {
		if err := l.memory.embedDrafts(ctx, batch); err != nil {
			first, last := slices.Index(l.drafts, batch[0]), slices.Index(l.drafts, batch[len(batch)-1])
			return fmt.Errorf("lines %d to %d: %w", l.lines[first], l.lines[last], err)
		}
		l.advance(&l.progress.Embedded, len(batch))
	}
	return l.claimShapes(ctx)
}

// firstOfEachShape checks the vectors' lengths against each other. It returns
// the index of the first draft of each namespace and model.
func (l *loader) firstOfEachShape() (indexes []int, err error) {
	firsts := map[[2]string]*draft{}
	for i, d := range l.drafts {
		if d.Vector == nil {
			continue
		}
		shape := [2]string{d.Namespace.id(), d.Model}
		if first := firsts[shape]; first == nil {
			firsts[shape], indexes = d, append(indexes, i)
		} else if len(d.Vector) != len(first.Vector) {
			err := wrongLength(len(d.Vector)/4, len(first.Vector)/4, d.Model, d.Namespace)
			return nil, fmt.Errorf("line %d: %w", l.lines[i], err)
		}
	}
	return indexes, nil
}

// claimShapes checks the vectors' lengths against each other and the store's.
func (l *loader) claimShapes(ctx context.Context) error {
	firsts, err := l.firstOfEachShape()
	if err != nil {
		return err
	}
	var unknown []*draft
	for _, i := range firsts {
		known, _, err := l.memory.checkShape(ctx, l.drafts[i])
		if err != nil {
			return fmt.Errorf("line %d: %w", l.lines[i], err)
		}
		if !known {
			unknown = append(unknown, l.drafts[i])
		}
	}
	for _, d := range unknown {
		if err := l.memory.claimShape(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// store writes in parallel, with all the lines of one key in one writer's queue.
func (l *loader) store(ctx context.Context) error {
	var queues [loadWriters][]*draft
	seed := maphash.MakeSeed()
	for _, d := range l.drafts {
		i := maphash.String(seed, d.Namespace.id()+d.Key) % loadWriters
		queues[i] = append(queues[i], d)
	}
	writers, ctx := errgroup.WithContext(ctx)
	for _, queue := range queues {
		writers.Go(func() error {
			for _, d := range queue {
				if _, err := l.memory.commit(ctx, d); err != nil {
					return err
				}
				l.advance(&l.progress.Stored, 1)
			}
			return nil
		})
	}
	return writers.Wait()
}
