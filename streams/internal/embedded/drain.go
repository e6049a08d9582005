package embedded

import (
	"math"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// drainWait bounds the wait for a server's last requests.
const drainWait = 10 * time.Second

// drain disconnects a server's clients, and waits until it has dealt with all that they sent.
// A server that shuts down does not wait for that. It goes on to create a stream, or to stage
// a batch, after it has closed the others, and leaves their files and goroutines open.
func drain(srv *server.Server) {
	for deadline := time.Now().Add(drainWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		disconnectClients(srv)
		if !isBusy(srv) {
			return
		}
	}
}

func disconnectClients(srv *server.Server) {
	clients, err := srv.Connz(&server.ConnzOptions{Limit: math.MaxInt32})
	if err != nil {
		return // only the options can be wrong
	}
	for _, client := range clients.Conns {
		_ = srv.DisconnectClientByID(client.Cid) // it may have gone
	}
}

// isBusy reports whether a call of the API, or a message to a stream, is queued or being handled.
func isBusy(srv *server.Server) bool {
	jetStream, err := srv.Jsz(nil)
	if err == nil && jetStream.API.Inflight > 0 {
		return true
	}
	return len(*srv.Ipqueuesz(&server.IpqueueszOptions{Filter: "' messages"})) > 0
}
