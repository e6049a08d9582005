package inspector

import (
	"strconv"
	"testing"
)

// BenchmarkLongThread compares opening a thread of 10,000 steps with moving about in it.
func BenchmarkLongThread(b *testing.B) {
	const steps = 10_000
	s := newSite(b)
	s.run("count", "t", `{"until": 10000}`)
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			get[overview](serve(b, Config{Engine: s.engine}), "thread", "id", "t")
		}
	})
	for name, stride := range map[string]int{"next step": 1, "far step": 3779} {
		b.Run(name, func(b *testing.B) {
			opened := serve(b, Config{Engine: s.engine})
			get[overview](opened, "thread", "id", "t")
			for at := steps / 2; b.Loop(); at = (at + stride) % steps {
				get[step](opened, "step", "id", "t", "step", strconv.Itoa(at))
			}
		})
	}
}
