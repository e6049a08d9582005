package events

// Nearly all of a log is barriers and writes that the engine wrote, with a few
// fields in a known order. This file reads those without reflection. An event
// with any other field or order is left to the library, so a field that is
// added to a type and not here costs only time.

// The fields of a step's record, and those before a write's update, fit in these.
const recordHead, writeHead = 448, 128

// usualRecord returns nil if data is anything but a usual record.
func usualRecord(data []byte) *Record {
	s, r := newScanner(data, recordHead), new(Record)
	s.header(&r.Header)
	if s.take(`,"run":`) {
		r.Run = s.run()
	}
	s.optional(`,"source":`, (*string)(&r.Source))
	if s.take(`,"writes":`) {
		r.Writes = []Digest{}
		s.items("[", "]", func() { r.Writes = append(r.Writes, Digest(s.name())) })
	}
	s.optional(`,"change":`, &r.Change)
	if s.take(`,"next":`) {
		r.Next = s.targets()
	}
	if s.need("}"); !s.finished() {
		return nil
	}
	return r
}

// usualWrite returns nil if data is anything but a usual write. Its values are
// within the limit on nesting.
func usualWrite(data []byte) *Write {
	s, w := newScanner(data, writeHead), new(Write)
	s.need(`{"v":`)
	w.Format = s.int()
	s.optional(`,"type":`, &w.Type)
	s.optional(`,"id":`, &w.ID)
	s.optional(`,"ticket":`, &w.Ticket)
	s.optional(`,"node":`, &w.Node)
	if s.take(`,"ms":`) {
		w.TookMS = int64(s.int())
	}
	if s.take(`,"update":`) {
		w.Update = s.object(MaxDepth)
	}
	if s.take(`,"goto":`) {
		w.Goto = s.targets()
	}
	if s.need("}"); !s.finished() || !w.finishes() {
		return nil
	}
	return w
}

func (s *scanner) optional(key string, into *string) {
	if s.take(key) {
		*into = s.name()
	}
}

func (s *scanner) header(h *Header) {
	s.need(`{"v":`)
	h.Format = s.int()
	s.optional(`,"type":`, (*string)(&h.Type))
	s.optional(`,"id":`, &h.ID)
	s.need(`,"n":`)
	h.Index = s.int()
	s.optional(`,"parent":`, (*string)(&h.Parent))
	s.need(`,"time":`)
	h.Time = s.time()
	s.optional(`,"actor":`, &h.Actor)
	s.optional(`,"reason":`, &h.Reason)
	s.optional(`,"thread":`, &h.Thread)
	s.optional(`,"owner":`, &h.Owner)
	s.optional(`,"graph":`, &h.Graph)
	s.need(`,"step":`)
	h.Step = s.int()
	s.optional(`,"status":`, (*string)(&h.Status))
	s.optional(`,"runner":`, &h.Runner)
}

func (s *scanner) run() *Run {
	s.need(`{"id":`)
	run := &Run{ID: s.text()}
	s.optional(`,"version":`, &run.Version)
	if s.take(`,"input":`) {
		run.Input = s.object(MaxDepth)
	}
	if s.take(`,"context":`) {
		run.Context = s.object(MaxDepth)
	}
	if s.take(`,"metadata":`) {
		run.Metadata = s.object(MaxDepth)
	}
	s.need("}")
	return run
}

func (s *scanner) targets() Targets {
	targets := Targets{}
	s.items("[", "]", func() {
		isSend := s.take(`{"node":`)
		target := Target{Node: s.name()}
		if isSend {
			s.need(`,"input":`)
			target.Input = Some(s.value(MaxDepth))
			s.need("}")
		}
		targets = append(targets, target)
	})
	return targets
}

// usualValue reads one value, if it is compact.
func usualValue(data []byte, depth int) (any, bool) {
	s := newScanner(data, 0)
	v := s.value(depth)
	return v, s.finished()
}
