package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestNoTextCrossesTenants(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	deep := slices.Repeat(Namespace{"d"}, subjectDepth)
	tenants := []Namespace{{"a.b"}, {"a", "b"}, {"a/b"}, {"ab"}, append(deep, "x"), append(slices.Clone(deep), "y")}
	for _, name := range []string{"*", ">", ".", "/", " ", "", "\x00", "\r\n", "用户", "al", "alice", "Alice", strings.Repeat("n", 5000)} {
		tenants = append(tenants, Namespace{"users", name})
	}
	writer := open(t, store, nil)
	for i, ns := range tenants {
		mustPut(t, writer, ns, "*.> /键", int64(i), PutOptions{Text: "secret", Vector: []float32{1, 1}})
	}
	equal(t, len(mustSearch(t, writer, nil, Query{Limit: 100}).Items), len(tenants))
	for i, ns := range tenants {
		for _, m := range []*Memory{writer, open(t, store, nil)} { // one has loaded every tenant
			for _, query := range []Query{{}, {Text: "secret"}, {Vector: []float32{1, 0}}} {
				if items := mustSearch(t, m, ns, query).Items; len(items) != 1 || items[0].Value != int64(i) {
					t.Errorf("%s found %v", ns, items)
				}
			}
		}
	}
}

func TestASearchReadsOnlyItsPrefix(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	m := open(t, store, nil)
	for i := range 20 {
		mustPut(t, m, bob, fmt.Sprint(i), strings.Repeat("x", 10_000))
		mustPut(t, m, alice, fmt.Sprint(i), i)
	}
	before := store.Conn().Stats().InBytes
	equal(t, len(mustSearch(t, m, alice, Query{Limit: 100}).Items), 20)
	if read := store.Conn().Stats().InBytes - before; read > 20_000 {
		t.Errorf("the search read %d bytes", read)
	}
}

func TestIndexFollowsTheStore(t *testing.T) {
	t.Parallel()
	store, random := natstest.Store(t), rand.New(rand.NewPCG(1, 2))
	processes := []*Memory{open(t, store, nil), open(t, store, nil)}
	model := map[string]any{}
	for step := range int64(300) {
		ns, key := Namespace{"t", fmt.Sprint(random.IntN(3))}, fmt.Sprint(random.IntN(4))
		if m := processes[random.IntN(2)]; random.IntN(3) == 0 {
			_, err := m.Delete(t.Context(), ns, key, DeleteOptions{})
			succeed(t, err)
			delete(model, ns.String()+"/"+key)
		} else {
			model[ns.String()+"/"+key] = mustPut(t, m, ns, key, step).Value
		}
		reader, prefix := processes[random.IntN(2)], Namespace{"t", fmt.Sprint(random.IntN(3))}
		if step > 150 {
			prefix = prefix[:1+random.IntN(2)]
		}
		var got, want []string
		for _, item := range mustSearch(t, reader, prefix, Query{Limit: 100}).Items {
			got = append(got, fmt.Sprint(item.Namespace, "/", item.Key, "=", item.Value))
		}
		for _, name := range slices.Sorted(maps.Keys(model)) {
			if strings.HasPrefix(name, prefix.String()) {
				want = append(want, fmt.Sprint(name, "=", model[name]))
			}
		}
		equal(t, got, want)
	}
}

func TestFiltersAndPages(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	for key, value := range map[string]string{
		"a": `{"n":1,"day":"2030-01-01","tags":["x"],"by":{"name":"al","age":3}}`,
		"b": `{"n":2.0,"day":"2030-01-02","by.name":"dotted"}`,
		"c": `{"n":9007199254740993,"ok":true}`,
		"d": `{"n":"3"}`, "e": `7`, "f": `null`,
	} {
		mustPut(t, m, alice, key, parse(t, value))
	}
	for filter, want := range map[string]string{
		`{}`: "a b c d e f", `{"n":2}`: "b", `{"n":{"$eq":1.0}}`: "a", `{"n":{"$ne":1}}`: "b c d e f",
		`{"n":{"$gt":1}}`: "b c", `{"n":{"$gte":1,"$lt":2}}`: "a", `{"n":{"$lte":2}}`: "a b",
		`{"n":{"$gt":9007199254740992}}`: "c", `{"day":{"$gt":"2030-01-01"}}`: "b", `{"n":1,"ok":true}`: "",
		`{"ok":1}`: "", `{"n":null}`: "e f", `{"tags":["x"]}`: "a", `{"tags":"x"}`: "", `{"$gt":5}`: "e",
		`{"by":{"age":{"$lt":4}}}`: "a", `{"by":{"$eq":{"age":3}}}`: "", `{"by.name":"al"}`: "a", `{"by.name":"dotted"}`: "b",
	} {
		if got := keys(mustSearch(t, m, alice, Query{Filter: parse(t, filter).(object), Limit: 10})); got != want {
			t.Errorf("%s found %q, want %q", filter, got, want)
		}
	}
	equal(t, keys(mustSearch(t, m, alice, Query{})), "a b c d e")
	equal(t, keys(mustSearch(t, m, alice, Query{Offset: 5, Limit: math.MaxInt})), "f")
	equal(t, keys(mustSearch(t, m, alice, Query{Filter: object{"n": object{"$ne": 2}}, Offset: 1, Limit: 2})), "c d")
	for words, query := range map[string]Query{
		`operator "$in"`:       {Filter: object{"a": object{"b": object{"$in": 1}}}},
		`operator "$or"`:       {Filter: object{"$or": []any{}}},
		"a number or a string": {Filter: object{"n": object{"$gt": nil}}},
		"negative":             {Limit: -1},
		"all zeros":            {Vector: []float32{0}},
	} {
		_, err := m.Search(t.Context(), bob, query)
		failed(t, err, ErrWrongCall, words)
	}
}

func TestNamespaces(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	for _, text := range []string{"users/bob/notes", "users/alice/notes", "users/alice", "teams/red", "gone"} {
		mustPut(t, m, strings.Split(text, "/"), "k", 1)
	}
	mustPut(t, m, alice, "second", 1)
	_, err := m.Delete(t.Context(), Namespace{"gone"}, "k", DeleteOptions{})
	succeed(t, err)
	for want, query := range map[string]NamespaceQuery{
		"[teams/red users/alice users/alice/notes users/bob/notes]": {},
		"[users/alice users/alice/notes]":                           {Prefix: alice},
		"[users/alice users/bob]":                                   {Suffix: Namespace{"notes"}, MaxDepth: 2},
		"[teams users]":                                             {MaxDepth: 1},
		"[users/alice]":                                             {Offset: 1, Limit: 1},
		"[]":                                                        {Offset: 9},
	} {
		got, err := m.Namespaces(t.Context(), query)
		succeed(t, err)
		equal(t, fmt.Sprint(got), want)
	}
}

func TestKeywords(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	mustPut(t, m, alice, "short", "Oil prices fell")
	mustPut(t, m, alice, "long", object{"title": "Weekly review", "body": []any{"Shares rose while the price of oil held", 3}})
	mustPut(t, m, alice, "text", "oil", PutOptions{Text: "Café in Zürich, ΟΔΟΣ"})
	mustPut(t, m, alice, "rates", "央行今天宣布降低利率,GDP增长")
	mustPut(t, m, alice, "profit", "公司利润率上升")
	mustPut(t, m, alice, "hidden", "oil", PutOptions{Unranked: true})
	for query, want := range map[string]string{
		"OIL": "short long", "pricing": "short long", "oil shares": "long short", "title": "", "?!": "",
		"cafe": "text", "zurich": "text", "οδος": "text", "利率": "rates profit", "利润": "profit rates", "gdp": "rates",
	} {
		results := mustSearch(t, m, alice, Query{Text: query})
		if keys(results) != want || results.Ranking != ByKeywords {
			t.Errorf("%q found %q by %s, want %q", query, keys(results), results.Ranking, want)
		}
	}
}

func TestBM25IgnoresOtherTenants(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	mustPut(t, m, alice, "a", "oil oil gas")
	mustPut(t, m, alice, "b", "gold")
	mustPut(t, m, bob, "c", "oil")
	equal(t, keys(mustSearch(t, m, nil, Query{})), "a b c")
	want := math.Ln2 * 2 * 2.2 / (2 + 1.2*(0.25+0.75*3/2))
	if got := *mustSearch(t, m, alice, Query{Text: "oil"}).Items[0].Score; math.Abs(got-want) > 1e-12 {
		t.Errorf("the score is %v, want %v", got, want)
	}
}

func TestRecallByMeaning(t *testing.T) {
	t.Parallel()
	store, embedder := natstest.Store(t), &topics{model: "small"}
	m := open(t, store, embedder)
	mustPut(t, open(t, store, nil), alice, "plain", "rates")
	equal(t, mustSearch(t, m, alice, Query{Text: "rates"}).Ranking, ByKeywords)
	mustPut(t, m, alice, "money", object{"note": "bonds yields"})
	mustPut(t, m, alice, "food", "soup")
	mustPut(t, m, alice, "given", 1, PutOptions{Vector: []float32{0, 3, 4}})
	mustPut(t, m, alice, "hidden", "rates", PutOptions{Unranked: true})
	equal(t, embedder.calls.Load(), 2)

	results := mustSearch(t, open(t, store, embedder), alice, Query{Text: "rates"})
	equal(t, embedder.calls.Load(), 3) // a new index embeds no item again
	equal(t, keys(results), "money given food")
	equal(t, []any{results.Ranking, results.Skipped, *results.Items[1].Score}, []any{ByCosine, 1, 0.6})
}

func TestModelsAreNeverCompared(t *testing.T) {
	t.Parallel()
	store, ctx := natstest.Store(t), t.Context()
	small, large := open(t, store, &topics{model: "small"}), open(t, store, &topics{model: "large"})
	mustPut(t, small, alice, "old", "rates")
	_, err := large.Search(ctx, alice, Query{Text: "rates"})
	failed(t, err, ErrWrongCall, `are of the model "small"`)
	_, err = small.Search(ctx, alice, Query{Vector: []float32{1, 0}})
	failed(t, err, ErrWrongCall, "2 dimensions")

	mustPut(t, large, alice, "new", "soup")
	results := mustSearch(t, large, alice, Query{Text: "rates"})
	equal(t, []any{keys(results), results.Skipped}, []any{"new", 1})

	// A length binds one namespace, and only while an item there has it.
	short := PutOptions{Vector: []float32{1, 0}}
	mustPut(t, small, bob, "short", 1, short)
	_, err = small.Delete(ctx, alice, "old", DeleteOptions{})
	succeed(t, err)
	mustPut(t, small, alice, "short", 1, short)
	_, err = small.Put(ctx, alice, "old", "rates", PutOptions{})
	failed(t, err, ErrWrongCall, "3 dimensions")
}

func TestAFailedEmbedderStoresNothing(t *testing.T) {
	t.Parallel()
	store := natstest.Store(t)
	for words, vectors := range map[string][][]float32{"down": nil, "all zeros": {{0}}, "2 vectors for 1": {{1}, {1}}} {
		m := open(t, store, EmbedFunc("m", func(context.Context, []string) ([][]float32, error) {
			if vectors == nil {
				return nil, errors.New("down")
			}
			return vectors, nil
		}))
		_, err := m.Put(t.Context(), alice, "k", "text", PutOptions{})
		failed(t, err, ErrUnavailable, words)
		equal(t, streamEnd(t, m), 0)
	}
}

func randomVector(random *rand.Rand, length int) []float32 {
	vector := make([]float32, length)
	for i := range vector {
		vector[i] = float32(random.NormFloat64())
	}
	return vector
}

func exactCosine(a, b []float32) (dot float64) {
	for i := range a {
		dot += float64(a[i]) * float64(b[i])
	}
	return dot / norm(a) / norm(b)
}

func TestRoundingKeepsTheCosine(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for _, length := range []int{1, wholeDimensions, wholeDimensions + 1, 384, maxDimensions} {
		for _, scale := range []float32{1e-38, 1, 1e37} {
			a, b := randomVector(random, length), randomVector(random, length)
			for i := range a {
				a[i] *= scale
			}
			d := quantize(encodeVector(a), new(slab))
			flat := slices.Repeat([]float32{1}, length) // gives the largest sums
			for _, query := range [][]float32{a, b, flat} {
				p := newQueryVector(query)
				got, ceiling, want := p.cosine(&d), p.upperBound(&d), exactCosine(a, query)
				if near := math.Abs(got-want) < 1e-5; !near || ceiling <= got || ceiling > got+0.05 {
					t.Errorf("length %d, scale %g: the cosine is %v under %v, want %v", length, scale, got, ceiling, want)
				}
			}
		}
	}
}

// The vectors are so close that their coarse bytes alone would misorder them.
func TestCloseVectorsRankExactly(t *testing.T) {
	t.Parallel()
	m, random := open(t, natstest.Store(t), nil), rand.New(rand.NewPCG(5, 6))
	centre, query := randomVector(random, 40), randomVector(random, 40)
	cosines := map[string]float64{}
	for i := range 200 {
		vector := randomVector(random, len(centre))
		for j := range vector {
			vector[j] = centre[j] + vector[j]/100
		}
		cosines[mustPut(t, m, alice, fmt.Sprint(i), i, PutOptions{Vector: vector}).Key] = exactCosine(vector, query)
	}
	want := slices.SortedFunc(maps.Keys(cosines), func(a, b string) int { return cmp.Compare(cosines[b], cosines[a]) })
	equal(t, keys(mustSearch(t, m, alice, Query{Vector: query, Offset: 3, Limit: 20})), strings.Join(want[3:23], " "))
}

func TestTheLargestSumsFit(t *testing.T) {
	t.Parallel()
	ones := slices.Repeat([]float32{1}, maxDimensions)
	d := quantize(encodeVector(ones), new(slab))
	for _, want := range []float32{1, -1} {
		got := newQueryVector(slices.Repeat([]float32{want}, maxDimensions)).upperBound(&d)
		if got < float64(want) || got > float64(want)+0.01 {
			t.Errorf("the ceiling is %v for a cosine of %v", got, want)
		}
	}
}

func TestRewrittenVectorsAreFreed(t *testing.T) {
	t.Parallel()
	m, random := open(t, natstest.Store(t), nil), rand.New(rand.NewPCG(7, 8))
	const length = 160
	vectors := map[string][]float32{}
	for range 200 {
		key := fmt.Sprint(random.IntN(10))
		vectors[key] = randomVector(random, length)
		mustPut(t, m, alice, key, 1, PutOptions{Vector: vectors[key]})
	}
	for key, vector := range vectors {
		equal(t, keys(mustSearch(t, m, alice, Query{Vector: vector, Limit: 1})), key)
	}
	if taken := m.indexes.covering(alice).spaces[alice.id()].slab.taken; taken > 2*len(vectors)*length {
		t.Errorf("%d vectors take %d bytes", len(vectors), taken)
	}
}
