package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

const (
	// progressDelay spares a quick command the flicker of a progress line.
	progressDelay = 400 * time.Millisecond
	progressEvery = 100 * time.Millisecond
	// echoColumns is the room for the ^C that a terminal puts after the line.
	echoColumns = 2
)

// console is standard error. It keeps a progress line below what is written, and
// lets no control character through but newlines and tabs.
type console struct {
	mutex sync.Mutex
	out   io.Writer
	width func() int // nil unless out is a terminal
	line  string
}

func newConsole(out io.Writer) *console {
	c := &console{out: out}
	if file, ok := out.(*os.File); ok && IsTerminal(file) {
		c.width = func() int {
			if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
				return width
			}
			return 80
		}
	}
	return c
}

// IsTerminal reports whether a person reads what is written to w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) Write(text []byte) (int, error) {
	return len(text), c.above(c.out, SafeLines(string(text)))
}

// above writes to w, which may be the same terminal, above the progress line.
func (c *console) above(w io.Writer, text string) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.line != "" {
		_, _ = io.WriteString(c.out, c.blankLine())
		defer func() { _, _ = io.WriteString(c.out, c.line) }()
	}
	_, err := io.WriteString(w, text)
	return err
}

// blankLine overwrites the progress line with spaces, since not every console knows escape sequences.
func (c *console) blankLine() string {
	if c.line == "" {
		return ""
	}
	return "\r" + strings.Repeat(" ", Columns(c.line)+echoColumns) + "\r"
}

func (c *console) setLine(line string) {
	if c.width == nil {
		return
	}
	line = clip(Safe(line), c.width()-1-echoColumns)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if line != c.line {
		_, _ = io.WriteString(c.out, c.blankLine()+line)
		c.line = line
	}
}

// Notef writes a line to standard error. Control characters in it are spelt out.
func (a *App) Notef(format string, args ...any) { _, _ = fmt.Fprintf(a.console, format+"\n", args...) }

// Warnf is [App.Notef] for a warning.
func (a *App) Warnf(format string, args ...any) { a.Notef("warning: "+format, args...) }

// ShowsProgress reports whether standard error is a terminal.
func (a *App) ShowsProgress() bool { return a.console.width != nil }

// Progress keeps what line returns on the last line of a terminal, once the work
// has taken a moment. Line is called on another goroutine. Call stop, which may
// be repeated, before printing a result.
func (a *App) Progress(line func() string) (stop func()) {
	if !a.ShowsProgress() {
		return func() {}
	}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		defer a.console.setLine("")
		for wait := progressDelay; ; wait = progressEvery {
			select {
			case <-done:
				return
			case <-time.After(wait):
				a.console.setLine(line())
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
}

type logging struct {
	once     sync.Once
	logger   *zap.Logger
	fallback string
}

// LogInfo makes info the default level, for a command that runs until it is
// stopped. Call it before anything is opened.
func (a *App) LogInfo() { a.log.fallback = "info" }

// Logger logs to standard error, from --log-level up.
func (a *App) Logger() *zap.Logger {
	a.log.once.Do(func() {
		level := zap.WarnLevel
		for _, name := range []string{a.log.fallback, a.flags.logLevel} {
			if name != "" {
				_ = level.Set(name) // the flag has checked it
			}
		}
		encoding := zap.NewDevelopmentEncoderConfig()
		a.log.logger = zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), zapcore.AddSync(a.console), level))
	})
	return a.log.logger
}
