package events

import (
	"reflect"
	"strconv"
)

// appendUsual encodes a usual record or write without reflection, to the same
// bytes as the library. It returns nil for anything else, and for a bad value.
func appendUsual(v any) []byte {
	var p printer
	switch v := v.(type) {
	case *Record:
		if v != nil && v.isUsual() {
			p.record(v)
		}
	case *Write:
		if v != nil && v.isUsual() {
			p.write(v)
		}
	}
	if p.err != nil {
		return nil
	}
	return p.data
}

// isUsual reports whether r has no field but those that [printer.record] writes.
func (r Record) isUsual() bool {
	r.Format, r.Type, r.ID, r.Index, r.Parent, r.Time, r.Actor, r.Reason = 0, "", "", 0, "", 0, "", ""
	r.Thread, r.Owner, r.Graph, r.Step, r.Status, r.Runner = "", "", "", 0, "", ""
	r.Source, r.Writes, r.Change, r.Next = "", nil, "", nil
	return reflect.ValueOf(&r).Elem().IsZero()
}

// isUsual reports whether w has a version, and no field but those that [printer.write] writes.
func (w Write) isUsual() bool {
	versioned := w.Format != 0
	w.Format, w.Type, w.ID, w.Ticket, w.Node, w.TookMS, w.Update, w.Goto = 0, "", "", "", "", 0, nil, nil
	return versioned && reflect.ValueOf(&w).Elem().IsZero()
}

// printer appends JSON, and keeps its first error.
type printer struct {
	data []byte
	err  error
}

func (p *printer) record(r *Record) {
	p.data = make([]byte, 0, 384+len(r.Writes)*len(`"",`+r.Parent))
	p.int(`{"v":`, int64(r.Format))
	p.text(`,"type":`, string(r.Type))
	p.text(`,"id":`, r.ID)
	p.int(`,"n":`, int64(r.Index))
	p.optional(`,"parent":`, string(r.Parent))
	p.raw(`,"time":"`)
	p.data = append(r.Time.appendTo(p.data), '"')
	p.optional(`,"actor":`, r.Actor)
	p.optional(`,"reason":`, r.Reason)
	p.text(`,"thread":`, r.Thread)
	p.optional(`,"owner":`, r.Owner)
	p.optional(`,"graph":`, r.Graph)
	p.int(`,"step":`, int64(r.Step))
	p.text(`,"status":`, string(r.Status))
	p.optional(`,"runner":`, r.Runner)
	p.optional(`,"source":`, string(r.Source))
	if r.Writes != nil {
		p.raw(`,"writes":[`)
		for i, digest := range r.Writes {
			p.text(","[:min(i, 1)], string(digest))
		}
		p.raw("]")
	}
	p.optional(`,"change":`, r.Change)
	p.targets(`,"next":`, r.Next)
	p.raw("}")
}

func (p *printer) write(w *Write) {
	p.data = make([]byte, 0, 144+len(w.Node)+Size(w.Update))
	p.int(`{"v":`, int64(w.Format))
	p.optional(`,"type":`, w.Type)
	p.optional(`,"id":`, w.ID)
	p.optional(`,"ticket":`, w.Ticket)
	p.optional(`,"node":`, w.Node)
	if w.TookMS != 0 {
		p.int(`,"ms":`, w.TookMS)
	}
	if w.Update != nil {
		p.raw(`,"update":`)
		p.keep(AppendValue(p.data, w.Update))
	}
	p.targets(`,"goto":`, w.Goto)
	p.raw("}")
}

func (p *printer) keep(data []byte, err error) {
	if p.data = data; p.err == nil {
		p.err = err
	}
}

func (p *printer) raw(text string) { p.data = append(p.data, text...) }

func (p *printer) int(key string, n int64) { p.data = strconv.AppendInt(append(p.data, key...), n, 10) }

func (p *printer) text(key, text string) { p.keep(appendText(append(p.data, key...), text)) }

func (p *printer) optional(key, text string) {
	if text != "" {
		p.text(key, text)
	}
}

func (p *printer) targets(key string, targets Targets) {
	if targets != nil {
		p.keep(targets.appendTo(append(p.data, key...)))
	}
}
