package events

import (
	"math/big"
	"strconv"
)

// About what the parts of a decoded value take in memory.
const (
	boxBytes   = 24  // the header of a string or a list, or a number
	itemBytes  = 24  // a slot of a list, with the room that the list grows into
	mapBytes   = 48  // an empty object
	groupBytes = 288 // its first eight entries
	entryBytes = 64  // each further one
)

// Size is how large a value is, in bytes.
type Size struct {
	JSON   int // its length as JSON, not counting escapes in strings
	Memory int // an estimate of what it takes once decoded, which for tiny objects is 50 times more
}

// Plus returns the size of two values together.
func (s Size) Plus(other Size) Size {
	return Size{s.JSON + other.JSON, s.Memory + other.Memory}
}

// JSONSize is the length of v as JSON, not counting escapes in strings.
func JSONSize(v any) int { return Measure(v).JSON }

// Measure returns the size of a JSON value.
func Measure(v any) Size {
	switch v := v.(type) {
	case bool:
		return Size{JSON: len(strconv.FormatBool(v))}
	case string:
		return Size{len(v) + len(`""`), len(v) + boxBytes}
	case int64:
		return Size{decimalLength(v), 8}
	case *big.Int:
		return Size{v.BitLen()*3/10 + 1, v.BitLen()/8 + boxBytes}
	case float64:
		var digits [32]byte
		text, _ := appendFloat(digits[:0], v) // what JSON cannot hold is refused elsewhere
		return Size{len(text), 8}
	case Decimal:
		return Size{len(v.text), len(v.text) + boxBytes}
	case Members:
		total := Size{1 + max(len(v), 1), boxBytes + entryBytes*len(v)}
		for _, member := range v {
			total = total.Plus(Size{len(member.Key) + len(`"":`), len(member.Key)}).Plus(Measure(member.Value))
		}
		return total
	case []any:
		total := Size{1 + max(len(v), 1), boxBytes + itemBytes*len(v)}
		for _, item := range v {
			total = total.Plus(Measure(item))
		}
		return total
	case map[string]any:
		total := Size{1 + max(len(v), 1), mapBytes + groupBytes*min(len(v), 1) + entryBytes*max(len(v)-8, 0)}
		for key, item := range v {
			total = total.Plus(Size{len(key) + len(`"":`), len(key)}).Plus(Measure(item))
		}
		return total
	}
	return Size{JSON: len("null")}
}

func decimalLength(n int64) (length int) {
	size, length := uint64(n), 1
	if n < 0 {
		size, length = -size, 2
	}
	for power := uint64(10); power <= size; power *= 10 { // 10^19 still fits
		length++
	}
	return length
}
