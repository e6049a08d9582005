package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	w "github.com/foldgraph/foldgraph/bench/workload"
)

// settings lift the development server's rate limits, and turn on its short cuts for a worker's own workflows.
var settings = []string{
	"frontend.enableServerVersionCheck=false",
	"system.enableActivityEagerExecution=true",
	"system.enableEagerWorkflowStart=true",
	"matching.numTaskqueueReadPartitions=1",
	"matching.numTaskqueueWritePartitions=1",
	"history.transferProcessorMaxPollRPS=10000", // the default of 20 would pace a lone workflow
	"frontend.rps=100000", "frontend.namespaceRPS=100000", "history.rps=100000", "matching.rps=100000",
}

// startServer starts the development server on SQLite, with an fsync for each commit.
func startServer(dir string) (server *exec.Cmd, address string) {
	temporal := func(args ...string) *exec.Cmd {
		own := []string{"--disable-config-file", "--env-file", filepath.Join(dir, "env")}
		cmd := exec.Command("temporal", append(own, args...)...)
		cmd.Env = []string{"TEMPORAL_VERSION_CHECK_DISABLED=1"}
		return cmd
	}
	port := w.FreePort()
	args := []string{
		"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "error",
		"--db-filename", filepath.Join(dir, "db.sqlite"),
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL",
	}
	for _, setting := range settings {
		args = append(args, "--dynamic-config-value", setting)
	}
	server, address = temporal(args...), "127.0.0.1:"+port
	server.Stderr, server.SysProcAttr = os.Stderr, w.EndsWithParent()
	w.Check(server.Start())
	deadline := time.Now().Add(time.Minute)
	for temporal("operator", "namespace", "describe", "-n", "default", "--address", address).Run() != nil {
		if time.Now().After(deadline) {
			w.Check(errors.New("the Temporal server did not start"))
		}
		time.Sleep(100 * time.Millisecond)
	}
	return server, address
}
