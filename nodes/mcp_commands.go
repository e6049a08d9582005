package nodes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/graph"
)

// Commands runs the commands of mcp nodes: one process for each, which all tasks share. Whoever can write to a
// store can put a definition there, so it starts only those that it has been allowed to. It is safe for concurrent use.
type Commands struct {
	// AllowAll lets it start any command.
	AllowAll bool
	// Dir, if set, has an empty file for each allowed command, so that later processes know of it.
	Dir string

	mutex   sync.Mutex
	allowed map[events.Digest]bool
	current map[events.Digest]*serverProcess
	running map[*serverProcess]bool // with those that are replaced, and still in use
	closed  bool
}

// Allow permits the commands of a graph that was read from a file or built in Go. After an error, only this
// process has the permission.
func (c *Commands) Allow(g *graph.Graph) (err error) {
	for _, id := range g.LocalCommands() {
		if c.note(id) && c.Dir != "" {
			err = errors.Join(err, os.MkdirAll(c.Dir, 0o700), os.WriteFile(filepath.Join(c.Dir, string(id)), nil, 0o600))
		}
	}
	return err
}

func (c *Commands) note(id events.Digest) (isNew bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.allowed == nil {
		c.allowed = map[events.Digest]bool{}
	}
	isNew, c.allowed[id] = !c.allowed[id], true
	return isNew
}

func (c *Commands) allows(id events.Digest) bool {
	if c.AllowAll || c.allowed[id] {
		return true
	}
	if c.Dir == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(c.Dir, string(id)))
	return err == nil
}

// acquire returns the process of a node's command, which it starts if there is none.
func (c *Commands) acquire(node *graph.Node) (*serverProcess, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	id := node.MCP.CommandID()
	if c.closed {
		return nil, errors.New("the engine is closing")
	}
	if !c.allows(id) {
		return nil, final("this process may not start its command, which it knows only from the store; " +
			"give the graph's file to engine serve or engine run, or start engine serve with --allow-commands")
	}
	p := c.current[id]
	if p == nil || p.hasExited() {
		var err error
		p, err = startServer(node.MCP)
		if err != nil {
			return nil, err
		}
		c.track(id, p)
	}
	p.users++
	return p, nil
}

func (c *Commands) track(id events.Digest, p *serverProcess) {
	if c.current == nil {
		c.current, c.running = map[events.Digest]*serverProcess{}, map[*serverProcess]bool{}
	}
	c.current[id], c.running[p] = p, true
	go func() {
		<-p.exited
		c.mutex.Lock()
		defer c.mutex.Unlock()
		delete(c.running, p)
	}()
}

// release ends a use. A process that may be stuck gets no more, and is stopped once the others have ended.
func (c *Commands) release(id events.Digest, p *serverProcess, mayBeStuck bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if mayBeStuck && c.current[id] == p {
		delete(c.current, id)
	}
	p.users--
	if p.users == 0 && c.current[id] != p {
		p.stop()
	}
}

// Close stops all the processes, and waits for them.
func (c *Commands) Close() {
	c.mutex.Lock()
	c.closed = true
	var ends []chan struct{}
	for p := range c.running {
		p.stop()
		ends = append(ends, p.exited)
	}
	c.mutex.Unlock()
	for _, end := range ends {
		<-end
	}
}

// commandServer is an MCP server that a command starts.
type commandServer struct {
	commands *Commands // may be nil
	node     *graph.Node
	secrets  secrets
}

func (s *commandServer) known() *secrets { return &s.secrets }

func (s *commandServer) use(ctx context.Context, requests func(*mcp.ClientSession) error) error {
	name := fmt.Sprintf("the MCP server %q", s.node.Name)
	if s.commands == nil {
		return final("%s: this process starts no commands", name)
	}
	p, err := s.commands.acquire(s.node)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	_, _, _ = fillCommand(s.node.MCP, &s.secrets) // only to learn the secrets; the process has started with them
	err = p.use(ctx, requests)
	timedOut := err != nil && errors.Is(context.Cause(ctx), errTimeout)
	s.commands.release(s.node.MCP.CommandID(), p, timedOut || p.hasLostSession())
	switch {
	case err == nil:
		return nil
	case p.hasExited() && !isRefusal(err):
		return fmt.Errorf("%s: %s", name, s.secrets.maskError(p.lastWords()))
	}
	return mcpFailure(name, &s.secrets, err)
}
