package memory

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/foldgraph/foldgraph/events"
)

// subjectDepth is how many segments of a namespace its subjects tell apart.
const subjectDepth = 8

// subjects is the root of memory's subjects. Users' text enters them only as
// hashes. An item's subject has a token for each segment, so that the server
// can select a prefix; readers still compare the real segments.
type subjects string

func (s subjects) item(ns Namespace, key string) string {
	return s.branch(ns) + itemToken(ns, key)
}

func itemToken(ns Namespace, key string) string { return token(append(slices.Clip(ns), key).id(), 32) }

// notes is what the subjects of an item's notes start with.
func (s subjects) notes(ns Namespace, key string) string {
	return string(s) + ".erased." + itemToken(ns, key) + "."
}

func (s subjects) under(prefix Namespace) string { return s.branch(prefix) + ">" }

func (s subjects) branch(ns Namespace) string {
	var subject strings.Builder
	subject.WriteString(string(s) + ".item.")
	for _, segment := range ns[:min(len(ns), subjectDepth)] {
		subject.WriteString(token(segment, 12) + ".")
	}
	return subject.String()
}

func (s subjects) shape(ns Namespace, model string) string {
	return string(s) + ".shape." + token(append(slices.Clip(ns), model).id(), 32)
}

// blobs is what the subjects of the blobs in a scope, or of all of an item's scopes, start with.
func (s subjects) blobs(scope string) string {
	if scope == "" {
		return string(s) + ".blob."
	}
	return string(s) + ".blob." + scope + "."
}

// parts is what the subjects of a blob's parts start with.
func (s subjects) parts(b *blob) string {
	return fmt.Sprintf("%s%s.%d.", s.blobs(b.Scope), b.Digest, b.PartSize)
}

func (s subjects) part(b *blob, offset int) string {
	return s.parts(b) + strconv.Itoa(offset/b.PartSize)
}

func token(text string, digits int) string { return string(events.DigestOf([]byte(text))[:digits]) }
