package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// maxInputBytes leaves a value room for escapes and indentation, and stops an endless input.
const maxInputBytes = 8 * events.MaxValueBytes

var errInputTooLarge = fmt.Errorf("it is larger than the limit of %d MiB for one value", events.MaxValueBytes>>20)

// ReadText returns an argument that is text, @file, or - for standard input.
// What is the flag or argument, for messages. Errors are wrong calls.
func (a *App) ReadText(ctx context.Context, what, argument string) (string, error) {
	data := []byte(argument)
	if path, isFile := strings.CutPrefix(argument, "@"); isFile || argument == "-" {
		var err error
		data, err = a.readAll(ctx, what, path)
		if err != nil {
			return "", err
		}
	}
	text, invalidIn := charset.Decode(data)
	if invalidIn != "" {
		return "", refusal.WrongCall("%s%s: the text is not valid %s here; save it as UTF-8",
			sourceOf(what, argument), placeOf(text, len(text)), invalidIn)
	}
	return text, nil
}

// OpenInput opens a file, or standard input for "-". Errors are wrong calls.
// A read that waits for a terminal or a pipe ends with the command's context.
func (a *App) OpenInput(what, path string) (io.ReadCloser, error) {
	return a.openInput(cmp.Or(a.Root.Context(), context.Background()), what, path)
}

func (a *App) openInput(ctx context.Context, what, path string) (io.ReadCloser, error) {
	if path == "-" {
		if a.stdinUser != "" {
			return nil, refusal.WrongCall("%s and %s both read standard input; give one of them as @file",
				a.stdinUser, what)
		}
		a.stdinUser = what
		return interruptible(ctx, io.NopCloser(a.Stdin)), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(what, path, err)
	}
	switch info, err := file.Stat(); {
	case err == nil && info.IsDir():
		_ = file.Close()
		return nil, unreadable(what, path, errors.New("it is a directory"))
	case err == nil && info.Mode().IsRegular():
		return file, nil
	}
	return interruptible(ctx, file), nil
}

// interruptible reads on a goroutine of its own, which the end of ctx leaves behind.
func interruptible(ctx context.Context, input io.ReadCloser) io.ReadCloser {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer input.Close()
		defer stop()
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}

func unreadable(what, path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return refusal.WrongCall("%s: cannot read %q: %w", what, path, err)
}

func (a *App) readAll(ctx context.Context, what, path string) ([]byte, error) {
	input, err := a.openInput(ctx, what, path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	switch data, err := io.ReadAll(io.LimitReader(input, maxInputBytes+1)); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, unreadable(what, path, err)
	case len(data) > maxInputBytes:
		return nil, unreadable(what, path, errInputTooLarge)
	default:
		return data, nil
	}
}

func sourceOf(what, argument string) string {
	if path, isFile := strings.CutPrefix(argument, "@"); isFile {
		return what + ": " + path
	}
	return what
}
