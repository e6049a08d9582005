package guard

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// certificate saves a pair for loopback, and returns a client that trusts it.
func certificate(t *testing.T) (certFile, keyFile string, _ *http.Client) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	pair, dir := donor.TLS.Certificates[0], t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile, donor.Client()
}

func TestListensOnLoopbackAndAbortsStreams(t *testing.T) {
	certFile, keyFile, client := certificate(t)
	for scheme, c := range map[string]Config{"http": {Addr: "0"}, "https": {Addr: ":0", CertFile: certFile, KeyFile: keyFile}} {
		s, err := Listen(c)
		must(t, err)
		if !s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() || !strings.HasPrefix(s.URL, scheme+"://127.0.0.1:") {
			t.Errorf("it listens on %v, as %s", s.listener.Addr(), s.URL)
		}
		served := make(chan error)
		go func() {
			served <- s.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}))
		}()
		response, err := client.Get(s.URL)
		must(t, err)
		s.Close()
		if _, err := io.ReadAll(response.Body); err == nil {
			t.Errorf("%s: the stream ended cleanly", scheme)
		}
		response.Body.Close()
		must(t, <-served)
	}
}

func TestWriteTimeoutSparesAQuietStream(t *testing.T) {
	t.Parallel()
	const timeout = 500 * time.Millisecond
	server := httptest.NewUnstartedServer(boundWrites(timeout, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		select {
		case <-time.After(2 * timeout):
			_, _ = io.WriteString(w, "still here")
		case <-r.Context().Done():
		}
	})))
	server.Config.ReadTimeout, server.EnableHTTP2 = timeout, true // HTTP/2 enforces a deadline even between writes
	server.StartTLS()
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	must(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "still here" {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestWriteTimeoutDropsAClientThatStopsReading(t *testing.T) {
	t.Parallel()
	failed := make(chan error, 1)
	server := httptest.NewServer(boundWrites(500*time.Millisecond, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for piece, n := make([]byte, 1<<20), 0; err == nil && n < 256; n++ {
			_, err = w.Write(piece)
		}
		failed <- err
	})))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	must(t, err)
	defer response.Body.Close()
	if err := <-failed; !os.IsTimeout(err) {
		t.Errorf("got %v, want a timeout", err)
	}
}
