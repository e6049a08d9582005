package natstest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

var portsGiven sync.Map

// freePort picks from below the range that systems hand out by themselves, so
// that no outgoing connection takes the port while its server is stopped.
func freePort(t testing.TB) int {
	t.Helper()
	for range 100 {
		port := 12000 + rand.IntN(20000)
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		if probe, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port))); err == nil {
			probe.Close()
			return port
		}
	}
	t.Fatal("found no free port on loopback")
	return 0
}
