package streams

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/streams/internal/layout"
)

// Mode says what [Open] may do, and so which permissions it needs.
type Mode int

// The modes.
const (
	// Create makes the store if there is none.
	Create Mode = iota
	// MustExist fails with [ErrNoStore] if there is none.
	MustExist
	// ReadOnly is MustExist, and refuses every change with [ErrReadOnly].
	ReadOnly
	// Worker needs only a worker's permissions, and so does not look at the log
	// of an existing server. It allows queues, blobs and [Store.PublishWrite].
	Worker
)

const (
	defaultNamespace = "fg"
	maxReplicas      = 5
	defaultAckWait   = 30 * time.Second
)

// Config says where a store is. Conn is used if it is set, else Context and URL, else Dir.
type Config struct {
	Dir     string        // the embedded server's directory
	URL     string        // an existing server, or several with commas between them
	Conn    *nats.Conn    // a connection that stays the caller's to close
	Options []nats.Option // for URL and Context: credentials, TLS and the like
	// Context is a context of the nats CLI, by its name or the absolute path of its file.
	// URL, Options and Domain take the place of what it says.
	Context string
	// Domain is the JetStream domain that has the streams, if the server is a leaf node of it.
	Domain string

	// Namespace starts every subject, in lower case, and every stream's name, in
	// upper case. The default is "fg".
	Namespace string
	// Replicas (default 1), Streams (1) and Partitions (one for each stream) shape a new store.
	// An existing one keeps what it has, and [Open] refuses a value that differs.
	Replicas, Partitions, Streams int
	// MaxBytes bounds the embedded server's storage. On an existing server, the
	// streams of a new store share it, and [Open] refuses it for a store that has
	// another limit. Past it, or on a full disk, appends other than tombstones fail
	// with [ErrFull].
	MaxBytes int64

	// LazySync acknowledges an append before it is fsynced. The process that
	// starts the embedded server decides that, and MaxBytes; one that attaches,
	// takes over or only reads keeps what it finds.
	LazySync bool
	// MustSync refuses a server that is not known to fsync each append.
	MustSync bool
	// Listen is the embedded server's host:port. By default it is on loopback,
	// and with no port or port 0 it has the port it had last, or a free one.
	Listen string

	Mode    Mode
	AckWait time.Duration // of a new queue; the default is 30 s
	Logger  *zap.Logger

	restoring bool // see [BeginRestore]
}

var namespacePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,31}$`)

func (c Config) withDefaults() Config {
	c.Namespace = strings.ToLower(cmp.Or(c.Namespace, defaultNamespace))
	c.Replicas = cmp.Or(c.Replicas, 1)
	c.Streams = cmp.Or(c.Streams, 1)
	c.Partitions = cmp.Or(c.Partitions, c.Streams) // each has a consumer, whose state every replica syncs ten times a second
	c.AckWait = cmp.Or(c.AckWait, defaultAckWait)
	if c.Logger == nil {
		c.Logger = zap.NewNop()
	}
	return c
}

func (c Config) embedded() bool { return c.Conn == nil && c.URL == "" && c.Context == "" }

func (c Config) validate() error {
	switch {
	case c.embedded() && c.Dir == "":
		return errors.New("a store needs a directory, a URL or a connection")
	case !namespacePattern.MatchString(c.Namespace):
		return fmt.Errorf("the namespace %q must be 1 to 32 letters, digits, - and _, and start with a letter or digit",
			c.Namespace)
	case c.embedded() && c.Domain != "":
		return errors.New("a JetStream domain needs an existing server, and the embedded one has none")
	case strings.ContainsAny(c.Domain, ".*> \t\r\n"):
		return fmt.Errorf("the JetStream domain %q must have no dot, space, * or >", c.Domain)
	case c.MustSync && !c.embedded():
		return errors.New("an existing server decides when it syncs; leave the sync mode out, " +
			"and set `jetstream { sync_interval: always }` in its configuration")
	case c.Replicas < 1 || c.Replicas > maxReplicas:
		return fmt.Errorf("replicas must be from 1 to %d, not %d", maxReplicas, c.Replicas)
	case c.embedded() && c.Replicas > 1:
		return fmt.Errorf("%d replicas need a NATS cluster, and the embedded server is one server", c.Replicas)
	case c.Partitions < 1 || c.Partitions > layout.MaxPartitions:
		return fmt.Errorf("partitions must be from 1 to %d, not %d", layout.MaxPartitions, c.Partitions)
	case c.Streams < 1 || c.Streams > c.Partitions:
		return fmt.Errorf("streams must be from 1 to the number of partitions (%d), not %d", c.Partitions, c.Streams)
	case c.MaxBytes < 0 || c.AckWait < 0:
		return errors.New("the storage limit and the ack wait cannot be negative")
	case c.Mode < Create || c.Mode > Worker:
		return fmt.Errorf("there is no mode %d", c.Mode)
	}
	return nil
}

// Check reports what [Open] would refuse in c, and touches nothing.
func (c Config) Check() error { return c.withDefaults().validate() }
