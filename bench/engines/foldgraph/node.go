package main

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

// serveNode runs one server of a cluster, with fsync on, until its input ends.
// Its arguments are a directory, its own route and all routes. It prints its URL.
func serveNode(args []string) {
	dir, own, routes := args[0], w.Must(url.Parse(args[1])), server.RoutesFromStr(args[2])
	node := w.Must(server.NewServer(&server.Options{
		ServerName: "node-" + own.Port(), Host: own.Hostname(), Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true, Routes: routes,
		Cluster: server.ClusterOpts{Name: "bench", Host: own.Hostname(), Port: w.Must(strconv.Atoi(own.Port()))},
	}))
	node.Start()
	go func() {
		for !node.JetStreamIsCurrent() {
			time.Sleep(50 * time.Millisecond)
		}
		fmt.Println(node.ClientURL())
	}()
	w.Must(io.Copy(io.Discard, os.Stdin))
}
