package service

import (
	"context"
	"time"
)

// poolIdle is how long a goroutine waits for another job.
const poolIdle = 100 * time.Millisecond

// workerPool runs each job at once, on a goroutine that has just finished another if
// there is one. A new goroutine must grow its stack, which costs more than a quick task.
type workerPool struct {
	ctx  context.Context
	idle chan func()
}

func newWorkerPool(ctx context.Context) *workerPool {
	return &workerPool{ctx: ctx, idle: make(chan func())}
}

func (p *workerPool) start(job func()) {
	select {
	case p.idle <- job:
	default:
		go p.work(job)
	}
}

func (p *workerPool) work(job func()) {
	job()
	timer := time.NewTimer(poolIdle)
	defer timer.Stop()
	for busy := true; ; {
		select {
		case job = <-p.idle:
			job()
			busy = true
		case <-timer.C:
			if !busy {
				return
			}
			busy = false
			timer.Reset(poolIdle)
		case <-p.ctx.Done():
			return
		}
	}
}
