package memory

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	maxSegments  = 64
	maxNameBytes = 16 << 10 // a namespace and a key together
)

// Namespace is a list of texts, such as {"users", "alice"}. No character in it
// has a special meaning. As a prefix it matches whole segments, and the empty
// prefix matches everything.
type Namespace []string

func parseNamespace(text string) (Namespace, error) {
	if text == "" || text == "/" {
		return Namespace{}, nil
	}
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		list, err := events.ParseValue([]byte(text))
		if err != nil {
			return nil, refusal.WrongCall(`the namespace %.80q is not a JSON list such as ["users","alice"]: %w`,
				text, err)
		}
		return NamespaceOf(list)
	}
	ns := Namespace(strings.Split(text, "/"))
	// Were it dropped, users/$ID with ID unset would search every user.
	if slices.Contains(ns, "") {
		return nil, refusal.WrongCall("the namespace %.80q has an empty segment; "+
			"remove the extra slash, or write a JSON list", text)
	}
	return ns, ns.check()
}

// NamespaceOf reads a namespace from a JSON value: a list of strings, or a text
// that holds users/alice or such a list. The texts "" and "/" are the empty prefix.
func NamespaceOf(value any) (Namespace, error) {
	switch value := value.(type) {
	case string:
		return parseNamespace(value)
	case []any:
		ns := make(Namespace, len(value))
		for i, segment := range value {
			text, ok := segment.(string)
			if !ok {
				return nil, refusal.WrongCall("segment %d of the namespace must be a string, not %s",
					i+1, events.Kind(segment))
			}
			ns[i] = text
		}
		return ns, ns.check()
	}
	return nil, refusal.WrongCall(`a namespace is a list of strings or a text such as "users/alice", not %s`,
		events.Kind(value))
}

// String returns a form that [NamespaceOf] reads back.
func (ns Namespace) String() string {
	needsList := func(segment string) bool {
		return segment == "" || strings.ContainsAny(segment, "/[") || fmt.Sprintf("%q", segment) != `"`+segment+`"`
	}
	if len(ns) > 0 && !slices.ContainsFunc(ns, needsList) {
		return strings.Join(ns, "/")
	}
	list, err := events.Marshal([]string(ns))
	if err != nil {
		return fmt.Sprintf("%q", []string(ns))
	}
	return string(list)
}

func (ns Namespace) check() error {
	if len(ns) > maxSegments {
		return refusal.WrongCall("the namespace has %d segments, over the limit of %d", len(ns), maxSegments)
	}
	for _, segment := range ns {
		if !utf8.ValidString(segment) {
			return refusal.WrongCall("the namespace segment %.80q is not valid UTF-8", segment)
		}
	}
	return nil
}

func (ns Namespace) hasPrefix(prefix Namespace) bool {
	return len(ns) >= len(prefix) && slices.Equal(ns[:len(prefix)], prefix)
}

func (ns Namespace) hasSuffix(suffix Namespace) bool {
	return len(ns) >= len(suffix) && slices.Equal(ns[len(ns)-len(suffix):], suffix)
}

// id is a text that no other namespace has. Subjects hash it, so it never changes.
func (ns Namespace) id() string {
	var id []byte
	for _, segment := range ns {
		id = append(binary.AppendUvarint(id, uint64(len(segment))), segment...)
	}
	return string(id)
}

func checkName(ns Namespace, key string) error {
	size := len(key)
	for _, segment := range ns {
		size += len(segment)
	}
	switch {
	case len(ns) == 0:
		return refusal.WrongCall("an item needs a namespace of at least one segment, such as users/alice")
	case key == "":
		return refusal.WrongCall("an item needs a key that is not empty")
	case !utf8.ValidString(key):
		return refusal.WrongCall("the key %.80q is not valid UTF-8", key)
	case size > maxNameBytes:
		return refusal.WrongCall("the namespace and key have %d bytes, over the limit of %d KiB",
			size, maxNameBytes>>10)
	}
	return ns.check()
}
