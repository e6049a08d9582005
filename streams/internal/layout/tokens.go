package layout

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/word"
)

// Token makes any text one token of a subject. A plain word stays readable, and
// the rest becomes a digest behind a character that plain words lack.
func Token(text string) string {
	if word.IsPlain(text) {
		return text
	}
	return "=" + string(events.KeyOf(text))
}

// LastToken returns what follows a subject's last dot.
func LastToken(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }

// IsKey guards against a key that is a wildcard, and so names other threads.
func IsKey(key events.Key) bool {
	for _, c := range []byte(key) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(key) == 32
}

// TicketToken makes a ticket a token that [TicketOf] can read back.
func TicketToken(ticket string) string { return base64.RawURLEncoding.EncodeToString([]byte(ticket)) }

// TicketOf undoes [TicketToken].
func TicketOf(token string) string {
	ticket, _ := base64.RawURLEncoding.DecodeString(token) // a stranger's token names no ticket of ours
	return string(ticket)
}

const replyPrefix = "reply/"

// NewReply names the blob of an answer about a thread that is too large for a message.
func NewReply(thread events.Key) string { return replyPrefix + string(thread) + "/" + events.NewID() }

// ParseReply undoes [NewReply].
func ParseReply(blob string) (thread events.Key, made time.Time, isReply bool) {
	rest, isReply := strings.CutPrefix(blob, replyPrefix)
	key, tail, _ := strings.Cut(rest, "/")
	id, malformed := ulid.Parse(tail)
	return events.Key(key), id.Timestamp(), isReply && malformed == nil
}
