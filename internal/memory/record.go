package memory

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/streams"
)

// format is the version of the stored records. Readers refuse a later one.
const format = 2

// record is one revision, as it is stored.
type record struct {
	Format    int       `json:"format"`
	Namespace Namespace `json:"namespace"`
	Key       string    `json:"key"`
	Revision  int64     `json:"revision"`
	// Since is the first revision after the item's latest deletion or expiry. Format 1 has 0.
	Since int64 `json:"since,omitzero"`
	// Erased marks the copy without content that takes the place of an expired revision.
	Erased bool `json:"erased,omitzero"`
	// Nonce tells a write from an equal one by someone else.
	Nonce     string      `json:"nonce"`
	Deleted   bool        `json:"deleted,omitzero"`
	CreatedAt events.Time `json:"created_at"`
	UpdatedAt events.Time `json:"updated_at"`
	ExpiresAt events.Time `json:"expires_at,omitzero"`
	Writer    Writer      `json:"writer,omitzero"`
	Unranked  bool        `json:"unranked,omitzero"`
	Model     string      `json:"model,omitzero"`
	Vector    []byte      `json:"vector,omitzero"` // little-endian 32-bit floats

	// The encoded content is here if it is small, and in a blob if not.
	Content jsontext.Value `json:"content,omitzero"`
	Blob    *blob          `json:"blob,omitzero"`
}

// content is the part of an item that may be large.
type content struct {
	Value any    `json:"value"`
	Text  string `json:"text,omitzero"`
}

func decodeRecord(msg streams.Revision) (*record, error) {
	var r record
	err := events.Unmarshal(msg.Data, &r)
	if err != nil {
		// A later format may have changed the type of any other field.
		var version struct {
			Format int `json:"format"`
		}
		if events.Unmarshal(msg.Data, &version) == nil {
			r.Format = version.Format
		}
	}
	switch {
	case r.Format > format:
		return nil, newerFormat(r.Format)
	case err != nil:
		return nil, fmt.Errorf("message %d of the memory stream is damaged: %w", msg.Seq, err)
	case r.Format < 1 || len(r.Vector)%4 != 0:
		return nil, fmt.Errorf("message %d of the memory stream is not an item", msg.Seq)
	}
	return &r, nil
}

func newerFormat(found int) error {
	return fmt.Errorf("memory was %w: it has format %d, and this release reads up to %d; upgrade foldgraph",
		events.ErrNewerFormat, found, format)
}

// live reports whether there is an item at the given time. r may be nil.
func (r *record) live(now events.Time) bool {
	return r != nil && r.hasContent() && (r.ExpiresAt == 0 || now < r.ExpiresAt)
}

func (r *record) hasContent() bool { return !r.Deleted && !r.Erased }

func (r *record) item(c content) Item {
	return Item{
		Namespace: slices.Clone(r.Namespace), Key: r.Key, Value: c.Value, Revision: r.Revision,
		Deleted: r.Deleted, Erased: r.Erased,
		CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt, ExpiresAt: r.ExpiresAt, Writer: r.Writer,
		Text: c.Text, Model: r.Model,
	}
}

// searchText is the text, or else the value's strings in the order of their keys.
func (c content) searchText() string {
	if c.Text != "" {
		return c.Text
	}
	return strings.Join(appendStrings(nil, c.Value), "\n")
}

func appendStrings(found []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(found, value)
	case []any:
		for _, element := range value {
			found = appendStrings(found, element)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = appendStrings(found, value[key])
		}
	}
	return found
}

// jsonValue returns v if it is a JSON value, and converts any other Go value.
func jsonValue(v any) (any, error) {
	if events.CheckValue(v) == nil {
		return v, nil
	}
	data, err := events.Marshal(v)
	if err != nil {
		return nil, err
	}
	return events.ParseValue(data)
}

func encodeVector(vector []float32) []byte {
	data := make([]byte, 0, 4*len(vector))
	for _, x := range vector {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
	}
	return data
}

func decodeVector(data []byte) []float32 {
	vector := make([]float32, len(data)/4)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return vector
}
