package streams

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const rememberedBatches = 16

// staging follows the batches that may still be in the queues of the server's streams. A server
// that has stopped goes on to stage such a one, and leaves that store's goroutines and files behind.
type staging struct {
	active sync.RWMutex // each batch holds it for reading

	mu         sync.Mutex
	unanswered []string // a subject of each of the latest
}

func (s *staging) noteUnanswered(subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unanswered = append(s.unanswered[max(0, len(s.unanswered)+1-rememberedBatches):], subject)
}

// settle waits, briefly, until the server is past those batches. The link must be closed.
func (s *staging) settle(conn *nats.Conn) {
	s.active.Lock()
	defer s.active.Unlock()
	for _, subject := range s.unanswered {
		// It waits in the same queue, and either header has it refused.
		probe := &nats.Msg{Subject: subject, Header: nats.Header{headerBatchID: {"none"}, jetstream.ExpectedStreamHeader: {"none"}}}
		if _, err := conn.RequestMsg(probe, 2*time.Second); err != nil {
			return
		}
	}
}
