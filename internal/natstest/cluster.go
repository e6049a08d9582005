package natstest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

const clusterSize = 3

// Cluster is three JetStream servers. Open a store on it with Replicas: 3.
type Cluster struct {
	Nodes []*Server
	t     testing.TB
}

// NewCluster starts a cluster, and waits until it can place a stream on every node.
func NewCluster(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	var routes []string
	for i := range clusterSize {
		node := newServer(t, options)
		node.options.ServerName = fmt.Sprint("n", i)
		node.options.Cluster = server.ClusterOpts{Name: "test", Host: loopback, Port: freePort(t), PoolSize: -1}
		routes = append(routes, fmt.Sprintf("nats://%s:%d", loopback, node.options.Cluster.Port))
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		node.options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		node.Start()
	}
	c.find("the cluster to form", func(srv *server.Server) bool {
		return srv.JetStreamIsLeader() && len(srv.JetStreamClusterPeers()) == clusterSize
	})
	return c
}

// URL returns every node's URL, with commas between them.
func (c *Cluster) URL() string {
	var urls []string
	for _, node := range c.Nodes {
		urls = append(urls, node.URL())
	}
	return strings.Join(urls, ",")
}

// Leader waits until a stream, such as FG_EVENTS, has a leader, and returns it.
func (c *Cluster) Leader(stream string) *Server {
	c.t.Helper()
	return c.find("a leader of "+stream, func(srv *server.Server) bool {
		return srv.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
	})
}

// Settle waits until every running node has caught up with a stream.
func (c *Cluster) Settle(stream string) {
	c.t.Helper()
	for _, node := range c.Nodes {
		Eventually(c.t, "the replicas of "+stream, func() bool {
			srv := node.NATS()
			return srv == nil || srv.JetStreamIsStreamCurrent(server.DEFAULT_GLOBAL_ACCOUNT, stream)
		})
	}
}

func (c *Cluster) find(what string, match func(*server.Server) bool) (found *Server) {
	c.t.Helper()
	Eventually(c.t, what, func() bool {
		for _, found = range c.Nodes {
			if srv := found.NATS(); srv != nil && match(srv) {
				return true
			}
		}
		return false
	})
	return found
}
