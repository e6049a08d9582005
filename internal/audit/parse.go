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
	"github.com/foldgraph/foldgraph/internal/leaf/spool"
)

// ReadFile reads an export, in UTF-8 or UTF-16. It fails, with the line, where
// that is not whole or not JSON Lines. See also [File.Intact]. The file must be closed.
func ReadFile(name string, in io.Reader) (*File, error) {
	file := &File{name: name, definitions: map[string][]byte{}, index: map[events.Key]int{}}
	p := &parser{file: file}
	if err := p.readAll(in); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// parser makes the first pass over a file, which finds its families.
type parser struct {
	familyParser
	file         *File
	begun, ended bool

	copy    *bufio.Writer // into the file's text
	section section       // the lines since the last family
}

// familyParser reads the lines of one family.
type familyParser struct {
	*Family // nil before its first line
	line    uint64
	current *fileThread
}

func (p *parser) readAll(in io.Reader) error {
	name := p.file.name
	err := eachLine(bufio.NewReaderSize(charset.NewReader(in), 64<<10), name, func(data []byte) error {
		p.line++
		if p.copy != nil {
			_, _ = p.copy.Write(data) // Flush reports it
			p.section.size += int64(len(data))
		}
		if len(bytes.TrimSpace(data)) == 0 {
			return nil
		}
		if err := p.take(data); err != nil {
			return fmt.Errorf("%s:%d: %w", name, p.line, p.located(err))
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case !p.begun:
		return fmt.Errorf("%s:1: the file is empty; replay export THREAD writes an export", name)
	case !p.ended:
		cutShort := errors.New("the export is cut short: its last line is missing; export or copy it again")
		return fmt.Errorf("%s:%d: %w", name, p.line, p.located(cutShort))
	case p.copy == nil:
		return nil
	}
	if err := p.copy.Flush(); err != nil {
		return fmt.Errorf("making a temporary copy of %s: %w; set TMPDIR to a directory that has room", name, err)
	}
	return nil
}

func eachLine(text *bufio.Reader, name string, take func(data []byte) error) error {
	for {
		data, err := text.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		if len(data) == 0 {
			return nil
		}
		if err := take(data); err != nil {
			return err
		}
	}
}

// reread parses a family that the first pass has accepted.
func (f *File) reread(s section) (*Family, error) {
	p := &familyParser{line: s.linesBefore}
	err := eachLine(bufio.NewReader(io.NewSectionReader(f.text, s.offset, s.size)), f.name, func(data []byte) error {
		p.line++
		if len(bytes.TrimSpace(data)) == 0 {
			return nil
		}
		var l line
		err := events.Unmarshal(data, &l)
		switch {
		case err != nil || l.Type == lineDefinition:
			return err
		case l.Type == lineManifest:
			p.end(l.Threads)
			return nil
		}
		return p.takeLine(&l)
	})
	return p.Family, err
}

// located says how far the file could be read.
func (p *parser) located(err error) error {
	if p.current == nil {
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
	case !p.begun:
		return p.begin(&l, err)
	case err != nil:
		return fmt.Errorf("the line is damaged: %w", err)
	case p.ended:
		return errors.New("there is more after the end of the export; a file holds one export")
	case l.Type == lineDefinition:
		p.file.definitions[l.Version], _ = l.stored() // its version is its digest, which every reader checks
		return nil
	case l.Type == lineTrailer:
		return p.finish(&l)
	case l.Type == lineManifest && p.file.selection != nil:
		return p.endFamily(l.Threads)
	case l.Type == lineThread:
		key := events.KeyOf(l.Thread)
		if at, found := p.file.index[key]; found && at < len(p.file.sections) {
			return fmt.Errorf("the thread %q begins a second time", l.Thread)
		}
		p.file.index[key] = len(p.file.sections)
	}
	return p.takeLine(&l)
}

func (p *parser) begin(l *line, unreadable error) (err error) {
	p.begun = true
	switch {
	case l.Type == lineHeader && l.Format > selectionFormat:
		return fmt.Errorf("%w: the export has format %d, and this release reads up to %d; upgrade foldgraph",
			events.ErrNewerFormat, l.Format, selectionFormat)
	case unreadable != nil || l.Type != lineHeader:
	case l.Format == threadFormat && l.Thread != "":
		p.file.thread, p.Family = l.Thread, newFamily(l.Thread)
		p.file.index[events.KeyOf(l.Thread)] = 0
		return nil
	case l.Format == selectionFormat && l.Selection != nil:
		p.file.selection, p.section.linesBefore = l.Selection, p.line
		p.file.text, err = spool.New()
		p.copy = bufio.NewWriterSize(p.file.text, 64<<10)
		return err
	}
	return errors.New("this is not the first line of an export; replay export THREAD writes one")
}

func (p *parser) endFamily(exported []exportedThread) error {
	if p.Family == nil {
		return errors.New("the threads that this line lists are missing from the file")
	}
	f := p.file
	p.end(exported)
	if f.damage == nil && len(p.damage) > 0 {
		f.damage = &p.damage[0]
	}
	f.latest.Store(&loadedFamily{p.Family, len(f.sections)})
	f.sections = append(f.sections, p.section)
	p.section = section{offset: p.section.offset + p.section.size, linesBefore: p.line}
	p.Family, p.current = nil, nil
	return nil
}

func (p *parser) finish(trailer *line) error {
	p.ended = true
	switch count := len(p.file.sections); {
	case p.file.selection == nil:
		return p.endFamily(trailer.Threads)
	case p.Family != nil:
		return errors.New("the line that ends this thread is missing")
	case trailer.Count != count:
		const cause = "line %d: %d threads were exported, and the file has %d: threads are missing or were added"
		p.file.miscount = &Finding{Step: -1, Cause: fmt.Sprintf(cause, p.line, trailer.Count, count)}
	}
	return nil
}

// takeLine takes a line that names a thread, or holds an event.
func (p *familyParser) takeLine(l *line) error {
	switch {
	case l.Type == lineThread:
		return p.beginThread(l.Thread)
	case l.Type == lineHeader || l.Type == "":
		return errors.New("the line is not an event")
	case p.current == nil:
		return errors.New("an event comes before the line that names its thread")
	}
	p.event(l)
	return nil
}

func (p *familyParser) beginThread(id string) error {
	if err := events.CheckThreadID(id); err != nil {
		return err
	}
	if p.Family == nil {
		p.Family = newFamily(id)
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

func (p *familyParser) event(l *line) {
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

func (p *familyParser) end(exported []exportedThread) {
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
