package memory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/foldgraph/foldgraph/internal/natstest"
)

func TestLoadTakesFilesAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	const clean = `{"key":"a","value":"first"}` + "\n\n  \n" + `{"key":"a","value":"利率😀","ttl":"1h"}` + "\n" +
		`{"key":"b","value":null,"text":null,"vector":[1,0.5],"ttl":90,"revision":9}`
	files := []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n", strings.ReplaceAll(clean, "\n", "\r")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		succeed(t, err)
		files = append(files, wide)
	}
	for i, file := range files {
		ns := Namespace{fmt.Sprint(i)}
		stored, err := m.Load(t.Context(), strings.NewReader(file), LoadOptions{Namespace: ns, Model: "m", Writer: Writer{Actor: "me"}})
		succeed(t, err)
		equal(t, stored, 3)
		var got []string
		for _, item := range mustSearch(t, m, ns, Query{}).Items {
			got = append(got, fmt.Sprintf("%v %d %d %s %s", item.Value, item.Revision, item.ExpiresAt-item.UpdatedAt, item.Writer.Actor, item.Model))
		}
		equal(t, got, []string{"利率😀 2 3600000 me ", "<nil> 1 90000 me m"})
	}
	stored, err := m.Load(t.Context(), strings.NewReader(""), LoadOptions{})
	equal(t, []any{stored, err}, []any{0, nil})
}

func TestABadLineStoresNothing(t *testing.T) {
	t.Parallel()
	m := open(t, natstest.Store(t), nil)
	mustPut(t, m, bob, "k", 1, PutOptions{Vector: []float32{1, 2, 3}})
	before := streamEnd(t, m)
	const good = `{"namespace":"users/alice","key":"a","value":1,"vector":[1,2]}` + "\n\n"
	for line, words := range map[string]string{
		`{"key":`:                "one JSON object",
		"[\n  {\n":               "a JSON array begins here",
		`[{"key":"k"}]`:          "a JSON array begins here",
		"{\n  \"key\": 1\n}":     "over several lines",
		"```json":                "Markdown code fence",
		"{\"key\":\u00a01}":      "no-break space",
		"{\x00}\x00":             "UTF-16 without a byte order mark",
		`[1]`:                    "not list",
		"{\"key\":\"\xff\"}":     "UTF-8",
		`{"key":"k","value":1}`:  "needs a namespace",
		`{"key":7,"value":1}`:    `"key": want a string`,
		`{"key":"k"}`:            `needs a "value"`,
		`{"txet":"k"}`:           `"txet": unknown field`,
		`{"ttl":"soon"}`:         `"ttl": want seconds`,
		`{"vector":[1,null]}`:    "element 2",
		`{"vector":[1,1e300]}`:   "not finite",
		`{"namespace":["a",[]]}`: "segment 2",
		`{"namespace":["users","alice"],"key":"k","value":1,"vector":[1]}`: "1 dimensions",
		`{"namespace":"users/bob","key":"k","value":1,"vector":[1,2]}`:     "have 3",
	} {
		_, err := m.Load(t.Context(), strings.NewReader(good+line), LoadOptions{})
		for _, words := range []string{"line 3: ", words, "nothing was stored"} {
			failed(t, err, ErrWrongCall, words)
		}
	}
	_, err := m.Load(t.Context(), io.MultiReader(strings.NewReader(good), iotest.ErrReader(errors.New("disk fault"))), LoadOptions{})
	failed(t, err, nil, "disk fault")
	equal(t, streamEnd(t, m), before)
}

func TestLoadEmbedsInBatches(t *testing.T) {
	t.Parallel()
	store, embedder := natstest.Store(t), &topics{model: "small"}
	var file strings.Builder
	for i := range 300 {
		fmt.Fprintf(&file, `{"key":"%d","value":"soup"}`+"\n", i)
	}
	failing := open(t, store, EmbedFunc("small", func(ctx context.Context, texts []string) ([][]float32, error) {
		if len(texts) < embedBatch {
			return nil, errors.New("down")
		}
		return embedder.Embed(ctx, texts)
	}))
	_, err := failing.Load(t.Context(), strings.NewReader(file.String()), LoadOptions{Namespace: alice})
	failed(t, err, ErrUnavailable, "lines 257 to 300")
	equal(t, streamEnd(t, failing), 0)

	embedder.calls.Store(0)
	m, reports := open(t, store, embedder), []Progress{}
	_, err = m.Load(t.Context(), strings.NewReader(file.String()), LoadOptions{
		Namespace: alice, Progress: func(p Progress) { reports = append(reports, p) },
	})
	succeed(t, err)
	equal(t, embedder.calls.Load(), 3)
	equal(t, []Progress{reports[0], reports[1], reports[len(reports)-1]}, []Progress{{300, 0, 0}, {300, 128, 0}, {300, 300, 300}})
	equal(t, len(mustSearch(t, m, alice, Query{Text: "lunch", Limit: 999}).Items), 300)
}
