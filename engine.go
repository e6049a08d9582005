package foldgraph

import (
	"cmp"
	"context"
	"errors"
	"os/user"
	"sync"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
	"github.com/foldgraph/foldgraph/internal/memory"
	"github.com/foldgraph/foldgraph/internal/mesh"
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/tracing"
	"github.com/foldgraph/foldgraph/nodes"
)

// Engine is an open store, and the means to run graphs on it. It is safe for
// concurrent use, and a process needs only one.
type Engine struct {
	ops    *ops.Engine
	logger *zap.Logger

	life context.Context // ends when Close begins
	end  context.CancelFunc
	jobs sync.WaitGroup // workers, watchers and calls of Serve

	starting sync.Mutex // held while the server starts or stops
	mutex    sync.Mutex
	server   *mesh.Server        // nil until Serve; set under both mutexes
	programs map[string]*program // whose Go code stands for each version
	close    func() error
}

// Option is a setting of [Open].
type Option func(*opening)

type opening struct {
	ops.Config
	spans  trace.SpanExporter
	places int
	err    error
}

// Data keeps the store in a directory, on a NATS server inside this process.
// Other processes, such as the commands, may open the same directory. With no
// place given, it is ".foldgraph".
func Data(dir string) Option {
	return func(o *opening) {
		o.Store.Dir = dir
		o.place(dir != "", "Data needs a directory")
	}
}

// URL keeps the store on an existing NATS server with JetStream, or on several
// with commas between them. The options carry credentials, TLS and the like.
func URL(url string, options ...nats.Option) Option {
	return func(o *opening) {
		o.Store.URL, o.Store.Options = url, options
		o.place(url != "", "URL needs an address")
	}
}

// NATSContext is [URL] with the address, credentials and JetStream domain of a context
// of the nats CLI, by its name or the absolute path of its file. The options come on top.
func NATSContext(name string, options ...nats.Option) Option {
	return func(o *opening) {
		o.Store.Context, o.Store.Options = name, options
		o.place(name != "", "NATSContext needs a name")
	}
}

// Domain names the JetStream domain that has the store, for a connection to a leaf node.
func Domain(name string) Option { return func(o *opening) { o.Store.Domain = name } }

// Conn is [URL] with a connection of your own, which stays yours to close.
func Conn(conn *nats.Conn) Option {
	return func(o *opening) {
		o.Store.Conn = conn
		o.place(conn != nil, "Conn needs a connection")
	}
}

func (o *opening) place(given bool, otherwise string) {
	o.places++
	if o.places > 1 {
		o.err = errors.New("give only one of Data, URL, NATSContext and Conn")
	} else if !given {
		o.err = errors.New(otherwise)
	}
}

// Logger receives the engine's logs. By default there are none.
func Logger(logger *zap.Logger) Option { return func(o *opening) { o.Store.Logger = logger } }

// Traces sends an OpenTelemetry span for each run, superstep and task to the
// exporter, which [Engine.Close] shuts down. A call's context gives the parent span.
func Traces(exporter trace.SpanExporter) Option { return func(o *opening) { o.spans = exporter } }

// LazySync makes the embedded server acknowledge a step before it is on disk. That
// is much faster, and a crash of the machine may lose the last steps.
func LazySync() Option { return func(o *opening) { o.Store.LazySync = true } }

// Namespace lets several stores share one NATS account. The default is "fg".
func Namespace(name string) Option { return func(o *opening) { o.Store.Namespace = name } }

// Replicas is how many servers of a cluster hold a new store. The default is 1.
// [Open] refuses it for a store that has another number.
func Replicas(servers int) Option { return func(o *opening) { o.Store.Replicas = servers } }

// MaxStore bounds the store, in bytes. On an existing server the streams of a new
// store share it, and [Open] refuses it for a store that has another limit.
func MaxStore(bytes int64) Option { return func(o *opening) { o.Store.MaxBytes = bytes } }

// Embedder makes [Memory] rank by meaning, with one vector for each text. The
// model's name is stored with each vector. Without one, it ranks by keywords.
func Embedder(model string, embed func(ctx context.Context, texts []string) ([][]float32, error)) Option {
	return func(o *opening) {
		o.Memory.Embedder = memory.EmbedFunc(model, embed)
		if model == "" || embed == nil {
			o.err = errors.New("an Embedder needs a model's name and a function")
		}
	}
}

// EmbedderURL is [Embedder] with an OpenAI-compatible endpoint. The key may be empty.
func EmbedderURL(url, model, apiKey string) Option {
	return func(o *opening) {
		var err error
		o.Memory.Embedder, err = memory.OpenAI(memory.Endpoint{URL: url, Model: model, APIKey: apiKey})
		o.err = errors.Join(o.err, err)
	}
}

// Open opens a store, and creates it if there is none. The context bounds only the opening.
func Open(ctx context.Context, options ...Option) (*Engine, error) {
	var o opening
	for _, option := range options {
		option(&o)
	}
	if o.places == 0 {
		o.Store.Dir = ".foldgraph"
	}
	if err := cmp.Or(o.err, o.Store.Check()); err != nil {
		return nil, refusal.WrongCall("%w", err)
	}
	if o.Store.Logger == nil {
		o.Store.Logger = zap.NewNop()
	}
	if o.spans != nil {
		o.Observers = append(o.Observers, tracing.New(o.spans))
	}
	opened, err := ops.Open(ctx, o.Config)
	if err != nil {
		return nil, err
	}
	e := &Engine{ops: opened, logger: o.Store.Logger, programs: map[string]*program{}}
	e.life, e.end = context.WithCancel(context.Background())
	e.close = sync.OnceValue(func() error {
		e.mutex.Lock()
		e.end()
		e.mutex.Unlock()
		e.stopServer()
		e.jobs.Wait()
		return opened.Close()
	})
	return e, nil
}

// Close stops the engine and waits for its goroutines. [Engine.Serve] and [Work]
// let their tasks finish first, for up to 25 seconds. Any other task has
// its context cancelled, and its run stays in the log for a resume or a serving
// process. Close may be called again.
func (e *Engine) Close() error { return e.close() }

// job returns a context that also ends with the engine. Close waits for done.
func (e *Engine) job(ctx context.Context) (_ context.Context, done func(), _ error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.life.Err() != nil {
		return nil, nil, ErrClosed
	}
	e.jobs.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(e.life, func() { cancel(ErrClosed) })
	done = sync.OnceFunc(func() {
		unhook()
		cancel(nil)
		e.jobs.Done()
	})
	return ctx, done, nil
}

// register gives the service a graph's Go code, and that of its subgraphs.
func (e *Engine) register(p *program) error {
	if p == nil {
		return refusal.WrongCall("the graph is nil; make it with Build or Load, and check their error")
	}
	e.ops.AllowCommands(p.graph)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	fresh := map[string]*program{}
	if err := e.collect(p, fresh); err != nil {
		return err
	}
	for version, p := range fresh {
		funcs := make(map[string]nodes.Func, len(p.funcs))
		for name, run := range p.funcs {
			funcs[name] = func(ctx context.Context, call *nodes.Attempt) (*events.Write, error) {
				task := e.newTask(&call.Task, call.Emit)
				task.callback = call.Callback
				return run(ctx, task, call.State, call.Input)
			}
		}
		e.ops.Register(p.graph, funcs)
		e.programs[version] = p
		if e.server != nil {
			e.server.AddVersions(version)
		}
	}
	return nil
}

// collect finds the programs that are new. Functions cannot be compared, so two
// that were built apart count as different.
func (e *Engine) collect(p *program, fresh map[string]*program) error {
	version := p.graph.Version
	switch {
	case p.funcs == nil || e.programs[version] == p || fresh[version] == p || !p.graph.NeedsCode():
		return nil
	case e.programs[version] != nil || fresh[version] != nil:
		return refusal.WrongCall("this engine has another graph %q with the same definition (%s), "+
			"whose Go functions may differ; build a graph once and reuse it, "+
			"or give each its own foldgraph.CodeVersion",
			p.graph.Name, version)
	}
	fresh[version] = p
	for _, subgraph := range p.subgraphs {
		if err := e.collect(subgraph, fresh); err != nil {
			return err
		}
	}
	return nil
}

var osUser = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
})
