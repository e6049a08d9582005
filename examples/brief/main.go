// Command brief writes a daily market brief from made-up notes, asks for its
// approval, and remembers it for the next day. See README.md.
package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/foldgraph/foldgraph"
)

//go:embed made-up-notes.jsonl
var madeUpNotes string

type settings struct {
	data, user, day string
	serve           bool
	model           foldgraph.Model
}

func main() {
	var s settings
	if os.Getenv("OPENAI_API_KEY") != "" {
		s.model.APIKey = "${OPENAI_API_KEY}"
	}
	flag.StringVar(&s.data, "data", ".foldgraph", "the store's `directory`")
	flag.StringVar(&s.user, "user", users[0], "whom the brief is for: "+strings.Join(users, " or "))
	flag.StringVar(&s.day, "day", time.Now().UTC().Format(time.DateOnly), "the brief's `date`")
	flag.BoolVar(&s.serve, "serve", false, "write each user's brief at 07:00 UTC, until stopped")
	flag.StringVar(&s.model.URL, "model-url", "", "write with the OpenAI-compatible API at this `URL`, which ends in /v1")
	flag.StringVar(&s.model.Name, "model", "", "the `name` of the model there")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, os.Stdin, os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "brief:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, in io.Reader, out io.Writer) error {
	if _, err := time.Parse(time.DateOnly, s.day); err != nil {
		return fmt.Errorf("-day: want a date such as 2030-01-07, got %q", s.day)
	}
	if (s.model.URL == "") != (s.model.Name == "") {
		return errors.New("-model-url and -model go together")
	}
	g, err := build(s.model)
	if err != nil {
		return err
	}
	engine, err := foldgraph.Open(ctx, foldgraph.Data(s.data))
	if err != nil {
		return err
	}
	defer engine.Close()
	if err := seed(ctx, engine); err != nil {
		return err
	}
	if !s.serve {
		return converse(ctx, g, engine, s, in, out)
	}
	if err := engine.Serve(ctx, g); err != nil {
		return err
	}
	fmt.Fprintln(out, "Each brief is written at 07:00 UTC. To approve one, run this again with -user and without -serve.")
	<-ctx.Done()
	return nil
}

// seed loads the notes and the users' preferences into a store that has none.
func seed(ctx context.Context, engine *foldgraph.Engine) error {
	loaded, err := engine.Memory().Namespaces(ctx, []string{"made-up-notes"})
	if err == nil && len(loaded) == 0 {
		_, err = engine.Memory().Load(ctx, strings.NewReader(madeUpNotes))
	}
	return err
}

// converse takes a day's brief from wherever it stands to its end.
func converse(ctx context.Context, g *foldgraph.Graph[state], engine *foldgraph.Engine, s settings, in io.Reader, out io.Writer) error {
	thread := s.user + "/" + s.day
	result, err := g.State(ctx, engine, thread)
	switch {
	case errors.Is(err, foldgraph.ErrNoThread):
		result, err = show(out, g.Stream(ctx, engine, thread, state{Day: s.day}, foldgraph.RunContext(reader{s.user})))
	case err != nil:
	case result.Status == foldgraph.Done || len(result.Interrupts) > 0:
		fmt.Fprintln(out, result.State.Draft)
	default:
		result, err = show(out, g.Stream(ctx, engine, thread, nil))
	}
	if err != nil || len(result.Interrupts) == 0 {
		return err
	}
	fmt.Fprint(out, "\nPublish? [y/n] ")
	answer := strings.ToLower(readLine(ctx, in))
	if answer == "" {
		fmt.Fprintln(out, "\nThe brief waits. Run this again to answer.")
		return nil
	}
	if result, err = g.Resume(ctx, engine, thread, foldgraph.AnswerTo(result.Interrupts[0].ID, answer[0] == 'y')); err == nil && result.State.Approved {
		fmt.Fprintln(out, "Published, and remembered.")
	}
	return err
}

// show prints the writer's tokens and the reviewer's feedback as they come.
func show(out io.Writer, stream iter.Seq2[foldgraph.Event[state], error]) (result foldgraph.Result[state], _ error) {
	for event, err := range stream {
		switch result = event.Result; {
		case err != nil:
			return result, err
		case event.Kind == foldgraph.EventChunk:
			fmt.Fprint(out, textOf(event.Chunk))
		case event.Node == "review" && len(event.Updates) > 0 && event.Updates[0]["feedback"] != "":
			fmt.Fprintf(out, "\n[review: %s]\n\n", event.Updates[0]["feedback"])
		}
	}
	return result, nil
}

// textOf gives the text of a model's token, or of a line of the offline writer.
func textOf(chunk any) any {
	if token, isToken := chunk.(map[string]any); isToken {
		return token["content"]
	}
	return chunk
}

// readLine returns "" at the end of the input, or of ctx.
func readLine(ctx context.Context, in io.Reader) string {
	read := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		read <- strings.TrimSpace(line)
	}()
	select {
	case line := <-read:
		return line
	case <-ctx.Done():
		return ""
	}
}
