// Command dbos measures DBOS: a thread is a workflow, a node is a step, and a
// Send is dbos.Go.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
	_ "github.com/jackc/pgx/v5/stdlib"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

func main() { w.Main(open) }

func chain(ctx dbos.Context, steps int) (n int, err error) {
	for n < steps && err == nil {
		n, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return n + 1, nil })
	}
	return n, err
}

func fanOut(ctx dbos.Context, tasks int) (int, error) {
	var pending []<-chan dbos.StepOutcome[string]
	for i := range tasks {
		pending = append(pending, w.Must(dbos.Go(ctx, func(context.Context) (string, error) { return w.Item(i), nil })))
	}
	var items []string
	for _, task := range pending {
		outcome := <-task
		items = append(items, w.Must(outcome.Result, outcome.Err))
	}
	return dbos.RunAsStep(ctx, func(context.Context) (int, error) { return len(items), nil })
}

func chat(ctx dbos.Context, steps int) (int, error) {
	var messages []string
	for range steps {
		messages = append(messages, w.Must(dbos.RunAsStep(ctx, func(context.Context) (string, error) { return w.Message(), nil })))
	}
	return len(messages), nil
}

func open(job w.Job) *w.Engine {
	cfg := dbos.Config{AppName: "bench", Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	connect := sqlite
	if job.URL != "" {
		connect = postgres
	}
	db, size := connect(job, &cfg)
	ctx := w.Must(dbos.NewContext(context.Background(), cfg))
	register := func(workflow dbos.Workflow[int, int]) func(string, int) int {
		dbos.RegisterWorkflow(ctx, workflow)
		return func(thread string, n int) int {
			return w.Must(w.Must(dbos.RunWorkflow(ctx, workflow, n, dbos.WithWorkflowID(thread))).GetResult())
		}
	}
	e := &w.Engine{
		Chain: register(chain), FanOut: register(fanOut), Chat: register(chat), Close: func() {},
		// DBOS keeps each step's output and no state, so the outputs are collected here.
		StateAt: func(thread string, step int) (messages []string) {
			for _, s := range w.Must(dbos.GetWorkflowSteps(ctx, thread, dbos.WithStepsLimit(step))) {
				var message string
				w.Check(json.Unmarshal([]byte(s.Output.(string)), &message))
				messages = append(messages, message)
			}
			return messages
		},
		Listings: map[string]func(string) int{
			"steps_ms": func(thread string) int { return len(w.Must(dbos.GetWorkflowSteps(ctx, thread))) },
		},
		Stored: func() (bytes int64) {
			w.Check(db.QueryRow(size).Scan(&bytes))
			return bytes
		},
	}
	w.Check(dbos.Launch(ctx))
	return e
}

// sqlite opens the database itself: given a URL, DBOS does not fsync its commits.
func sqlite(job w.Job, cfg *dbos.Config) (db *sql.DB, sizeQuery string) {
	synchronous := "FULL"
	if job.Lazy {
		synchronous = "NORMAL"
	}
	db = w.Must(sql.Open("sqlite", "file:"+filepath.Join(job.Dir, "db.sqlite")+"?_txlock=immediate&_pragma=busy_timeout(5000)"+
		"&_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous("+synchronous+")"))
	db.SetMaxOpenConns(1) // as fast as the default of 8, and with a lower p99
	cfg.SQLiteSystemDB = db
	return db, "select page_count * page_size from pragma_page_count, pragma_page_size"
}

// postgres makes a fresh database on the job's server.
func postgres(job w.Job, cfg *dbos.Config) (db *sql.DB, sizeQuery string) {
	db = w.Must(sql.Open("pgx", job.URL+"/postgres?sslmode=disable"))
	w.Must(db.Exec("drop database if exists bench with (force)"))
	w.Must(db.Exec("create database bench"))
	if job.Lazy {
		w.Must(db.Exec("alter database bench set synchronous_commit = off"))
	}
	cfg.DatabaseURL = job.URL + "/bench?sslmode=disable"
	return db, "select pg_database_size('bench')"
}
