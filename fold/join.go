package fold

import "slices"

func (j join) missing(seen []string) []string {
	return slices.DeleteFunc(slices.Clone(j.sources), func(source string) bool { return slices.Contains(seen, source) })
}

func (p *planner) isMet(j join) bool { return len(p.seen[j.key]) == len(j.sources) }

// meetJoins counts the finished nodes, and triggers the target of each join
// that is met.
func (p *planner) meetJoins(before map[string][]string, finished map[string]bool) {
	if len(p.joins) == 0 {
		return
	}
	p.seen = map[string][]string{}
	for _, j := range p.joins {
		for _, source := range j.sources {
			if finished[source] || slices.Contains(before[j.key], source) {
				p.seen[j.key] = append(p.seen[j.key], source)
			}
		}
		if p.isMet(j) {
			p.trigger(j.target)
		}
	}
	if p.leads == nil {
		return
	}
	for free := p.freeJoins(); len(free) > 0; free = p.freeJoins() {
		for _, j := range free {
			p.seen[j.key] = j.sources // it stays met while a deferred target waits
			p.trigger(j.target)
		}
	}
}

// freeJoins returns the joins on branches taken that have nothing left to wait
// for. One whose missing branch can come from another of them lets that go first.
func (p *planner) freeJoins() []join {
	active := slices.Concat(p.now, p.later, p.callers())
	for _, send := range p.sends {
		if len(active) == 0 || active[len(active)-1] != send.Node {
			active = append(active, send.Node)
		}
	}
	var free []join
	var targets []string
	for _, j := range p.joins {
		if j.taken && p.seen[j.key] != nil && !p.isMet(j) && !p.mayStillCome(j, active) {
			free, targets = append(free, j), append(targets, j.target)
		}
	}
	first := slices.DeleteFunc(slices.Clone(free), func(j join) bool { return p.mayStillCome(j, targets) })
	if len(first) == 0 {
		return free // they wait for each other
	}
	return first
}

// mayStillCome reports whether one of the nodes can lead to a source that j
// lacks, without passing its target.
func (p *planner) mayStillCome(j join, from []string) bool {
	missing := j.missing(p.seen[j.key])
	visited := map[string]bool{j.target: true}
	for stack := slices.Clone(from); len(stack) > 0; {
		node := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if visited[node] {
			continue
		}
		if slices.Contains(missing, node) {
			return true
		}
		visited[node] = true
		stack = append(stack, p.leads[node]...)
	}
	return false
}
