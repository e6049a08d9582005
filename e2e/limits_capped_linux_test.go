package e2e

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/natstest"
)

var ulimit = flag.String("limits.ulimit", "", "meet each limit at its full size, under this ulimit, such as '-d 2097152' or '-d unlimited'")

const mostResident = 2 << 30

// capped starts a command under the ulimit, with its standard output in the file "out" unless it serves.
func (s *site) capped(name string, args ...string) *process {
	redirect := " > out"
	if args[0] == "serve" {
		redirect = ""
	}
	script := fmt.Sprintf(`ulimit %s && exec "$0" "$@"%s`, *ulimit, redirect)
	return s.withEnv("GOMEMLIMIT=").start("sh", append([]string{"-c", script, binary(name)}, args...)...)
}

// measure runs a command under the ulimit, and logs what it took.
func (s *site) measure(name string, args ...string) *exited {
	s.t.Helper()
	began, p := time.Now(), s.capped(name, args...)
	out := p.wait()
	p.logUsage(name+" "+args[0], began)
	return out
}

func (p *process) logUsage(what string, began time.Time) {
	p.t.Helper()
	state := p.cmd.ProcessState
	resident := state.SysUsage().(*syscall.Rusage).Maxrss << 10
	p.t.Logf("%-14s exit %2d, %5.1f s, %5.1f s of CPU, %4d MiB", what, state.ExitCode(), time.Since(began).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), resident>>20)
	if resident >= mostResident {
		p.t.Errorf("%s held %d MiB", what, resident>>20)
	}
}

// growing is a graph that adds what an expression gives to a field, in each of some steps.
func growing(steps int, reducer, more string) string {
	return fmt.Sprintf(`
name: heavy
state: {out: {reducer: %s}, n: {reducer: sum}}
nodes: {work: {script: %q}}
edges: [{from: START, to: work}, {from: work, to: [work, END], route: '"work" if state["n"] < %d else END'}]
`, reducer, `{"n": 1, "out": `+more+`}`, steps)
}

// calling is a graph that sends tasks numbers to a node.
func calling(tasks int, node string) string {
	return strings.Replace(fanOut("heavy", tasks, ""), `script: ""`, node, 1)
}

// sharing is a graph that sends each of its tasks the same list of small objects.
func sharing(tasks int) string {
	graph := fanOut("heavy", tasks, `{"out": [len([item for item in state["items"]])]}`)
	return strings.Replace(graph, `"work", i) for`, `"work", {"items": items}) for items in [[{"i": i} for i in range(10000)]] for`, 1)
}

// heavyCase is a graph, and the limit that its run names, or "" if it is within them all.
type heavyCase struct{ name, graph, limit string }

func heavyCases(t *testing.T) []heavyCase {
	if *ulimit == "" {
		t.Skip("it takes minutes; give -limits.ulimit")
	}
	reply := `{"out":["` + strings.Repeat("x", 15<<20) + `"]}`
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/silent" {
			<-r.Context().Done()
		} else if r.URL.Path != "/sink" {
			_, _ = io.WriteString(w, reply)
		}
	}))
	t.Cleanup(endpoint.Close)
	const (
		large   = `["x" * (15 << 20)]`
		objects = `[{"i": i} for i in range(100000)]`
		bomb    = "kept = []\nwhile True:\n  kept.append('x' * 1000000 + str(len(kept)))"
	)
	fetch := fmt.Sprintf("http: {url: %q}", endpoint.URL)
	post := func(path string) string {
		return fmt.Sprintf("http: {url: %q}, request: %q", endpoint.URL+path, large)
	}
	return []heavyCase{
		{"write under", fanOut("heavy", 1, `{"out": ["x" * ((16 << 20) - 12)]}`), ""},
		{"write over", fanOut("heavy", 1, `{"out": ["x" * ((16 << 20) - 11)]}`), "16 MiB"},
		{"state under", growing(17, "append", large), ""},
		{"state over", growing(1000, "append", large), "256 MiB"},
		{"set over", growing(1000, "union", `[str(state["n"]) + "x" * (15 << 20)]`), "256 MiB"},
		{"object over", growing(1000, "merge", `{str(state["n"]): "x" * (15 << 20)}`), "256 MiB"},
		{"small objects over", growing(1000, "append", objects), "of memory"},
		{"numbers over", growing(1000, "append", `list(range(1000000))`), "of memory"},
		{"results under", fanOut("heavy", 17, `{"out": `+large+`}`), ""},
		{"results over", fanOut("heavy", 2000, `{"out": `+large+`}`), "256 MiB"},
		{"small results over", fanOut("heavy", 2000, `{"out": `+objects+`}`), "of memory"},
		{"sends under", strings.Replace(fanOut("heavy", 17, `{}`), `"work", i`, `"work", "x" * (15 << 20)`, 1), ""},
		{"sends over", strings.Replace(fanOut("heavy", 18, `{}`), `"work", i`, `"work", "x" * (15 << 20)`, 1), "256 MiB"},
		{"small sends under", sharing(200), ""},
		{"small sends over", sharing(2000), "768 MiB"},
		{"routers over", strings.Replace(fanOut("heavy", 2000, `{}`), "}]\n", `}, {from: work, to: [work], route: 'Send("work", `+large+`)'}]`, 1), "256 MiB"},
		{"tasks under", fanOut("heavy", events.MaxTasks, `{"out": [state]}`), ""},
		{"tasks over", fanOut("heavy", events.MaxTasks+1, `{}`), "100000"},
		{"steps over", fanOut("heavy", 1, "while True:\n  pass"), "100 million steps"},
		{"script over", fanOut("heavy", 3, bomb), "256 MiB"},
		{"requests under", calling(100, post("/sink")), ""},
		{"requests over", calling(200, post("/silent")+", timeout: 500ms"), "timeout of 500ms"},
		{"replies under", calling(200, fetch+`, response: '{"out": [len(reply["out"][0])]}'`), ""},
		{"replies over", calling(1000, fetch), "256 MiB"},
	}
}

func TestAtFullSizeARun(t *testing.T) {
	for _, c := range heavyCases(t) {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			run := s.measure("engine", "run", s.write("heavy.yaml", c.graph), "--thread", "t")
			if c.limit != "" {
				run.exits(1, c.limit)
				return
			}
			run.ok()
			s.measure("replay", "state", "t", "--json").ok()
			s.measure("replay", "verify").ok()
		})
	}
}

// repeated is a text of up to some bytes. It is never held whole, since a child's peak memory starts at its parent's.
type repeated struct {
	head, unit, tail string
	bytes            int
}

func (r repeated) save(s *site) string {
	file, err := os.Create(filepath.Join(s.dir, "input.json"))
	out := bufio.NewWriter(file)
	_, _ = out.WriteString(r.head) // Flush reports a failure
	for range (r.bytes - len(r.head+r.tail)) / len(r.unit) {
		_, _ = out.WriteString(r.unit)
	}
	_, _ = out.WriteString(r.tail)
	if err := errors.Join(err, out.Flush(), file.Close()); err != nil {
		s.t.Fatal(err)
	}
	return file.Name()
}

func TestAtFullSizeWhatACallerSends(t *testing.T) {
	heavyCases(t)
	const keep = "name: keep\nstate: {a: {}}\nnodes: {n: {script: '{}'}}\nedges: [{from: START, to: n}]\n"
	text := func(bytes int) repeated { return repeated{`{"a":"`, "x", `"}`, bytes} }
	list := func(bytes int, item string) repeated { return repeated{`{"a":[`, item + ",", `0]}`, bytes} }
	for _, c := range []struct {
		name, graph string
		input       repeated
		limit       string
	}{
		{"input under", keep, text(events.MaxValueBytes), ""},
		{"input over", keep, text(events.MaxValueBytes + 1), "16 MiB"},
		{"input far over", keep, text(250 << 20), "16 MiB"},
		{"numbers under", keep, list(events.MaxValueBytes, "0"), ""},
		{"numbers far over", keep, list(250<<20, "0"), "16 MiB"},
		{"small objects under", keep, list(events.MaxValueBytes, `{"i":1}`), ""},
		{"small objects far over", keep, list(60<<20, `{"i":1}`), "16 MiB"},
		{"nesting far over", keep, repeated{`{"a":`, "[", "", 8 << 20}, "200"},
		{"graph under", keep + "description: " + strings.Repeat("x", 4<<20-1<<10), text(8), ""},
		{"graph over", keep + "description: " + strings.Repeat("x", 4<<20), text(8), "4 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			run := s.measure("engine", "run", s.write("keep.yaml", c.graph), "--input", "@"+c.input.save(s))
			if c.limit == "" {
				run.ok()
			} else {
				run.exits(2, c.limit)
			}
		})
	}
}

// cappedService is engine serve under the ulimit, beside a service that answers on "large".
type cappedService struct {
	*process
	site  *site
	began time.Time
	js    jetstream.JetStream
}

func (s *site) serveCapped() *cappedService {
	service := &cappedService{site: s, began: time.Now(), process: s.capped("engine", "serve", s.write("notes.yaml", notesGraph))}
	ready := decode[map[string]any](&exited{t: s.t, stdout: service.firstLine()})
	conn := natstest.Connect(s.t, ready["nats"].(string), nats.Token(ready["token"].(string)))
	reply := []byte(`{"out":["` + strings.Repeat("x", 1_000_000) + `"]}`)
	_, err := conn.Subscribe("large", func(m *nats.Msg) { _ = m.Respond(reply) })
	if err == nil {
		service.js, err = jetstream.New(conn)
	}
	if err := errors.Join(err, conn.Flush()); err != nil {
		s.t.Fatal(err)
	}
	return service
}

// await waits until a stream has a message on a subject that holds a text.
func (c *cappedService) await(stream, subject, text string) {
	c.t.Helper()
	eventually(c.t, text+" on "+subject, func() bool {
		if !c.running() {
			c.t.Fatalf("the service has died: %s", c.wait())
		}
		time.Sleep(50 * time.Millisecond) // to leave it the machine
		found, err := c.js.Stream(c.t.Context(), stream)
		if err != nil {
			return false
		}
		last, err := found.GetLastMsgForSubject(c.t.Context(), subject)
		return err == nil && strings.Contains(string(last.Data), text)
	})
}

func (c *cappedService) runsAnother(thread string) {
	c.t.Helper()
	c.site.engine("run", "notes", "--detach", "--thread", thread, "--input", `{"text": "well"}`).ok()
	c.await("FG_RUNS", "fg.run.notes.done", thread)
}

func (c *cappedService) end(what string) {
	c.t.Helper()
	c.kill()
	c.logUsage(what, c.began)
}

func TestAtFullSizeAServiceGoesOn(t *testing.T) {
	for _, c := range append(heavyCases(t), heavyCase{"service replies over", calling(10_000, "service: large"), "256 MiB"}) {
		if c.limit == "" {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t)
			service := s.serveCapped()
			s.engine("run", s.write("heavy.yaml", c.graph), "--detach", "--thread", "t")
			service.runsAnother("beside")
			service.await("FG_EVENTS", "fg.barrier.*."+string(events.KeyOf("t")), `"status":"failed"`)
			service.end("engine serve") // as a rule before its notice, which the next one owes

			service = s.serveCapped()
			service.runsAnother("after")
			service.await("FG_RUNS", "fg.run.heavy.failed", c.limit)
			service.end("and again")
		})
	}
}
