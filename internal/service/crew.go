package service

import (
	"context"
	"time"
)

// crewIdle is how long a goroutine waits for another task.
const crewIdle = 100 * time.Millisecond

// crew runs each job at once, on a goroutine that has just finished another if
// there is one. A new goroutine must grow its stack, which costs more than a quick task.
type crew struct {
	life context.Context
	idle chan func()
}

func newCrew(life context.Context) *crew { return &crew{life: life, idle: make(chan func())} }

func (c *crew) start(job func()) {
	select {
	case c.idle <- job:
	default:
		go c.work(job)
	}
}

func (c *crew) work(job func()) {
	job()
	timer := time.NewTimer(crewIdle)
	defer timer.Stop()
	for busy := true; ; {
		select {
		case job = <-c.idle:
			job()
			busy = true
		case <-timer.C:
			if !busy {
				return
			}
			busy = false
			timer.Reset(crewIdle)
		case <-c.life.Done():
			return
		}
	}
}
