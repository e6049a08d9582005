package main

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// broker is a NATS server on loopback with one connection to it. It stands in for your cluster.
type broker struct {
	server *server.Server
	token  string
	conn   *nats.Conn
	js     jetstream.JetStream
}

func startBroker(dir string) (*broker, error) {
	token := rand.Text()
	srv, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: token, JetStream: true, StoreDir: dir, NoSigs: true,
	})
	if err != nil {
		return nil, err
	}
	b := &broker{server: srv, token: token}
	srv.Start()
	if err := b.connect(); err != nil {
		b.stop()
		return nil, err
	}
	return b, nil
}

func (b *broker) connect() (err error) {
	if !b.server.ReadyForConnections(30 * time.Second) {
		return errors.New("the NATS server did not start")
	}
	b.conn, err = nats.Connect(b.server.ClientURL(), nats.Token(b.token))
	if err != nil {
		return err
	}
	b.js, err = jetstream.New(b.conn)
	return err
}

func (b *broker) stop() {
	b.conn.Close()
	b.server.Shutdown()
	b.server.WaitForShutdown()
}
