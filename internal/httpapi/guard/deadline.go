package guard

import (
	"net/http"
	"time"
)

const (
	writeTimeout = time.Minute
	// writePiece is how much a client must take within one timeout.
	writePiece = 256 << 10
)

// boundWrites drops a client that stops reading, and lets a stream be quiet for
// as long as it likes.
func boundWrites(timeout time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bounded := &boundedWriter{w, http.NewResponseController(w), timeout}
		defer bounded.arm() // for what is still buffered
		next.ServeHTTP(bounded, r)
	})
}

type boundedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
}

// A deadline fails only on a connection that is gone, as the write then shows.
func (b *boundedWriter) arm()    { _ = b.control.SetWriteDeadline(time.Now().Add(b.timeout)) }
func (b *boundedWriter) disarm() { _ = b.control.SetWriteDeadline(time.Time{}) }

func (b *boundedWriter) Write(data []byte) (written int, err error) {
	defer b.disarm()
	for written < len(data) && err == nil {
		b.arm()
		var n int
		n, err = b.ResponseWriter.Write(data[written:min(len(data), written+writePiece)])
		written += n
	}
	return written, err
}

func (b *boundedWriter) FlushError() error {
	b.arm()
	defer b.disarm()
	return b.control.Flush()
}

func (b *boundedWriter) Flush() { _ = b.FlushError() }

func (b *boundedWriter) Unwrap() http.ResponseWriter { return b.ResponseWriter }
