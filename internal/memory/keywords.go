package memory

import (
	"context"
	"errors"
	"hash/maphash"
	"math"
	"slices"
)

// The usual parameters of BM25.
const (
	saturation   = 1.2  // k1
	lengthWeight = 0.75 // b
)

var wordSeed = maphash.MakeSeed()

// bag counts a text's words, by their hashes.
type bag struct {
	words  []uint64 // sorted
	counts []uint32
	total  int
}

func bagOf(text string) *bag {
	counts := map[uint64]uint32{}
	b := &bag{}
	eachWord(text, func(word string) {
		counts[maphash.String(wordSeed, word)]++
		b.total++
	})
	b.words, b.counts = make([]uint64, 0, len(counts)), make([]uint32, len(counts))
	for word := range counts {
		b.words = append(b.words, word)
	}
	slices.Sort(b.words)
	for i, word := range b.words {
		b.counts[i] = counts[word]
	}
	return b
}

func (b *bag) count(word uint64) float64 {
	if i, ok := slices.BinarySearch(b.words, word); ok {
		return float64(b.counts[i])
	}
	return 0
}

// rankByKeywords scores by BM25. Its statistics come from these items alone, so
// a score tells nothing of other tenants' items.
func (m *Memory) rankByKeywords(ctx context.Context, all hits, query string) (ranked, error) {
	all = slices.DeleteFunc(all, func(h hit) bool { return h.entry.unranked })
	bags, total := make([]*bag, len(all)), 0
	for i, h := range all {
		var err error
		bags[i], err = m.wordsOf(ctx, h.entry)
		if err != nil {
			return ranked{}, err
		}
		total += bags[i].total
	}
	meanLength := float64(total) / float64(len(bags))
	counts := make([]float64, len(bags))
	for _, word := range distinctWords(query) {
		if err := ctx.Err(); err != nil {
			return ranked{}, err
		}
		var containing float64
		for i, b := range bags {
			counts[i] = b.count(word)
			containing += min(counts[i], 1)
		}
		idf := math.Log1p((float64(len(bags)) - containing + 0.5) / (containing + 0.5))
		for i, count := range counts {
			if count > 0 {
				length := 1 - lengthWeight + lengthWeight*float64(bags[i].total)/meanLength
				all[i].score += idf * count * (saturation + 1) / (count + saturation*length)
			}
		}
	}
	return ranked{by: ByKeywords, hits: slices.DeleteFunc(all, func(h hit) bool { return h.score == 0 })}, nil
}

// distinctWords keeps the order of the text, not of the seeded hashes, so that
// every process adds up the same score.
func distinctWords(text string) (words []uint64) {
	seen := map[string]bool{}
	eachWord(text, func(word string) {
		if !seen[word] {
			seen[word] = true
			words = append(words, maphash.String(wordSeed, word))
		}
	})
	return words
}

func (m *Memory) wordsOf(ctx context.Context, e *entry) (*bag, error) {
	if words := e.words.Load(); words != nil {
		return words, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, err := m.log.content(ctx, e.record())
	if err != nil && !errors.Is(err, ErrNotFound) { // one that was deleted meanwhile has no words
		return nil, err
	}
	words := bagOf(c.searchText())
	e.words.Store(words)
	return words, nil
}
