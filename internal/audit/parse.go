package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
)

// ReadFile reads an export, in UTF-8 or UTF-16. It fails, with the line, where
// that is not whole or not JSON Lines. See also [File.Intact].
func ReadFile(name string, in io.Reader) (*File, error) {
	p := &parser{File: &File{name: name, byKey: map[events.Key]*fileThread{}, definitions: map[string][]byte{}}}
	text := bufio.NewReaderSize(charset.NewReader(in), 64<<10)
	for {
		data, err := text.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		if len(data) == 0 {
			break
		}
		p.line++
		if len(bytes.TrimSpace(data)) == 0 {
			continue
		}
		if err := p.take(data); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, p.line, p.located(err))
		}
	}
	switch {
	case p.thread == "":
		return nil, fmt.Errorf("%s:1: the file is empty; replay export THREAD writes an export", name)
	case !p.ended:
		cutShort := errors.New("the export is cut short: its last line is missing; export or copy it again")
		return nil, fmt.Errorf("%s:%d: %w", name, p.line, p.located(cutShort))
	}
	return p.File, nil
}

type parser struct {
	*File
	line    uint64
	current *fileThread
	ended   bool
}

// located says how far the file could be read.
func (p *parser) located(err error) error {
	if p.current == nil || p.ended {
		return err
	}
	return fmt.Errorf("line %d, in the thread %q after step %d: %w", p.line, p.current.id, p.current.step(), err)
}

func (t *fileThread) step() int {
	h, err := events.ParseHeader(t.head.Data)
	if err != nil {
		return -1
	}
	return h.Step
}

func (p *parser) take(data []byte) error {
	var l line
	err := events.Unmarshal(data, &l)
	switch {
	case p.thread == "":
		return p.begin(&l, err)
	case err != nil:
		return fmt.Errorf("the line is damaged: %w", err)
	case p.ended:
		return errors.New("there is more after the end of the export; a file holds one export")
	case l.Type == lineThread:
		return p.beginThread(l.Thread)
	case l.Type == lineDefinition:
		p.definitions[l.Version], _ = l.stored() // its version is its digest, which every reader checks
	case l.Type == lineTrailer:
		p.end(l.Threads)
	case l.Type == lineHeader || l.Type == "":
		return errors.New("the line is not an event")
	case p.current == nil:
		return errors.New("an event comes before the line that names its thread")
	default:
		p.event(&l)
	}
	return nil
}

func (p *parser) begin(l *line, unreadable error) error {
	switch {
	case l.Type == lineHeader && l.Format > exportFormat:
		return fmt.Errorf("%w: the export has format %d, and this release reads up to %d; upgrade foldgraph",
			events.ErrNewerFormat, l.Format, exportFormat)
	case unreadable != nil || l.Type != lineHeader || l.Format < 1 || l.Thread == "":
		return errors.New("this is not the first line of an export; replay export THREAD writes one")
	}
	p.thread = l.Thread
	return nil
}

func (p *parser) beginThread(id string) error {
	if err := events.CheckThreadID(id); err != nil {
		return err
	}
	t := &fileThread{id: id, key: events.KeyOf(id)}
	switch {
	case p.byKey[t.key] != nil:
		return fmt.Errorf("the thread %q begins a second time", id)
	case p.current == nil && id != p.thread:
		return fmt.Errorf("the export is of the thread %q, and begins with %q", p.thread, id)
	}
	p.threads, p.byKey[t.key], p.current = append(p.threads, t), t, t
	return nil
}

func (p *parser) event(l *line) {
	t := p.current
	data, intact := l.stored()
	e := events.Event{Write: l.Type == lineWrite, Data: data, Seq: p.line, Time: l.Time}
	t.events = append(t.events, e)
	if !e.Write {
		t.head = e
	}
	if !intact {
		step := t.step()
		if e.Write {
			step++
		}
		p.noteDamage(t.id, step, p.line, "the event does not have the digest that its line states: it was edited")
	}
}

// stored returns a line's bytes, and whether they have its digest. It undoes
// the spaces and escapes of a tool that has rewritten the JSON, if that restores them.
func (l *line) stored() (data []byte, intact bool) {
	data = slices.Concat(l.Data, []byte(l.Text), l.Base64)
	if events.DigestOf(data) == l.Digest {
		return data, true
	}
	compact := jsontext.Value(bytes.Clone(data))
	if compact.Format() == nil && events.DigestOf(compact) == l.Digest {
		return compact, true
	}
	return data, false
}

func (p *parser) end(exported []exportedThread) {
	p.ended = true
	listed := map[string]exportedThread{p.thread: {}}
	for _, e := range exported {
		listed[e.Thread] = e
	}
	for _, t := range p.threads {
		t.proof = listed[t.id].Proof
		switch e := listed[t.id]; {
		case e.Events != len(t.events):
			const cause = "%d events were exported, and the file has %d: lines are missing or were added"
			p.noteDamage(t.id, t.step(), p.line, fmt.Sprintf(cause, e.Events, len(t.events)))
		case e.Head != events.DigestOf(t.head.Data):
			const cause = "its last record is not the one that was exported: it was edited or is out of order"
			p.noteDamage(t.id, t.step(), cmp.Or(t.head.Seq, p.line), cause)
		}
	}
	for _, e := range append(exported, exportedThread{Thread: p.thread}) {
		if p.byKey[events.KeyOf(e.Thread)] == nil {
			p.noteDamage(e.Thread, -1, p.line, "it was exported, and is missing from the file")
		}
	}
}
