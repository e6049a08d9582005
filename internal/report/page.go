// Package report writes verified threads as one HTML page for someone who is no engineer.
// The page has no script and fetches nothing.
package report

import (
	"bufio"
	_ "embed"
	"errors"
	"html/template"
	"io"
	"time"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/audit"
	"github.com/foldgraph/foldgraph/internal/leaf/spool"
)

//go:embed page.html
var pageSource string

// Scope is what a page is about.
type Scope struct {
	audit.EvidenceRequest
	File string // the export, unless it is of a store
}

// Page gathers threads on disk, since its top tells of them all. It must be closed.
type Page struct {
	scope     Scope
	templates *template.Template

	contents, sections part
	tally              tally
}

// tally counts threads, without their subgraphs.
type tally struct {
	Threads, Failed, Deleted, Overridden int
	// Unsealed have records that the key has not sealed, and Later sealed ones that the auditor's checkpoint lacks.
	Unsealed, Later int
	Unanchored      int // that the earlier listing lacks
	Signed          int // answers, in the threads that verify
}

// part is a stretch of the page.
type part struct {
	file *spool.File
	*bufio.Writer
}

// New returns a page with no thread.
func New(scope Scope) (*Page, error) {
	templates, err := template.New("").Funcs(functions).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	contents, err := spool.New()
	if err != nil {
		return nil, err
	}
	sections, err := spool.New()
	if err != nil {
		return nil, errors.Join(err, contents.Close())
	}
	return &Page{
		scope: scope, templates: templates,
		contents: part{contents, bufio.NewWriter(contents)}, sections: part{sections, bufio.NewWriter(sections)},
	}, nil
}

// Close frees the page's temporary files.
func (p *Page) Close() error { return errors.Join(p.contents.file.Close(), p.sections.file.Close()) }

// Threads is how many have been added.
func (p *Page) Threads() int { return p.tally.Threads }

// Add tells of one more thread.
func (p *Page) Add(c *audit.Case) error {
	s := newSection(c, p.scope)
	p.tally.add(s)
	s.Number = p.tally.Threads
	if err := p.templates.ExecuteTemplate(p.contents, "listed", s); err != nil {
		return err
	}
	return p.templates.ExecuteTemplate(p.sections, "section", s)
}

func (t *tally) add(s *section) {
	t.Threads++
	t.Signed += s.Signed
	switch {
	case len(s.Faults) > 0:
		t.Failed++
		return
	case s.Result == nil:
		t.Deleted++
		if s.Trail == nil || !s.Trail.Signed {
			t.Unsealed++
		}
	case s.Sealed < s.Records:
		t.Unsealed++
	case s.Audited < s.Records:
		t.Later++
	}
	if s.Result != nil && !s.Anchored {
		t.Unanchored++
	}
	if s.Overrides > 0 {
		t.Overridden++
	}
}

// Write writes the page, under what the verification of all its threads has found.
func (p *Page) Write(w io.Writer, verified *audit.Report) error {
	top := struct {
		Scope
		Tally  tally
		Report *audit.Report
		Faults []audit.Finding // that are of no thread
		Made   events.Time
	}{Scope: p.scope, Tally: p.tally, Report: verified, Made: events.TimeOf(time.Now())}
	for _, fault := range verified.Faults {
		if fault.Thread == "" {
			top.Faults = append(top.Faults, fault)
		}
	}
	out := bufio.NewWriter(w)
	return errors.Join(
		p.templates.ExecuteTemplate(out, "top", top), p.contents.copyTo(out),
		p.templates.ExecuteTemplate(out, "middle", top), p.sections.copyTo(out),
		p.templates.ExecuteTemplate(out, "bottom", top), out.Flush(),
	)
}

func (p part) copyTo(w io.Writer) error {
	if err := p.Flush(); err != nil {
		return err
	}
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := io.Copy(w, p.file)
	return err
}
