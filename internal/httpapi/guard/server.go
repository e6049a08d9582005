package guard

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
)

const (
	headerTimeout  = 10 * time.Second
	bodyTimeout    = time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// Config says where and how a server listens.
type Config struct {
	Policy
	// Addr is HOST:PORT. A bare port, or :PORT, is on loopback. Port 0 picks a free one.
	Addr string
	// CertFile and KeyFile, in PEM, turn TLS on.
	CertFile, KeyFile string
	Logger            *zap.Logger
}

// AddFlags declares the flags for everything but the address.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.Hosts, "http-allow-host", nil, "also answer to this `host` name, or * for any (repeatable)")
	flags.StringSliceVar(&c.Origins, "http-allow-origin", nil,
		"let pages of this `origin` call, or * for any (repeatable)")
	flags.Int64Var(&c.MaxBody, "http-max-body", DefaultMaxBody, "the largest request body, in `bytes`")
	flags.StringVar(&c.CertFile, "http-cert", "", "serve TLS with this PEM certificate `file`")
	flags.StringVar(&c.KeyFile, "http-key", "", "the PEM key `file` of --http-cert")
}

// Check reports a setting that is wrong whatever the machine.
func (c Config) Check() error {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return errors.New("--http-cert and --http-key go together; give both")
	}
	_, _, err := splitAddr(c.Addr)
	return errors.Join(err, c.Policy.Check())
}

func splitAddr(addr string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(addr)
	if err != nil {
		host, port = "", addr
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", "", fmt.Errorf("the HTTP address %q is not PORT or HOST:PORT, such as 127.0.0.1:2024", addr)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	return host, port, nil
}

// Server is a bound HTTP server.
type Server struct {
	// URL is where a client on this machine finds it.
	URL string

	policy   Policy
	listener net.Listener
	server   *http.Server
}

// Listen binds the address. Requests wait until [Server.Serve].
func Listen(c Config) (*Server, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Logger == nil {
		c.Logger = zap.NewNop()
	}
	// There is no WriteTimeout, which would cut streams: each write has its own.
	s := &Server{policy: c.Policy, server: &http.Server{
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: zap.NewStdLog(c.Logger),
	}}
	scheme := "http"
	if c.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading --http-cert and --http-key: %w", err)
		}
		scheme = "https"
		s.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	host, port, _ := splitAddr(c.Addr)
	var err error
	s.listener, err = net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("listening for HTTP: %w", err)
	}
	bound := s.listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsLoopback() && scheme == "http" {
		c.Logger.Warn("HTTP listens beyond loopback without TLS, so the token travels in the clear; see --http-cert",
			zap.Stringer("address", bound))
	}
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	s.policy.Hosts = append([]string{host}, c.Hosts...)
	s.URL = scheme + "://" + net.JoinHostPort(host, strconv.Itoa(bound.Port))
	return s, nil
}

// Serve answers with the handler, behind [Policy.Screen], until [Server.Close].
// It asks for no token: put [RequireToken] around the routes.
func (s *Server) Serve(handler http.Handler) (err error) {
	s.server.Handler = s.policy.Screen(boundWrites(writeTimeout, handler))
	if s.server.TLSConfig != nil {
		err = s.server.ServeTLS(s.listener, "", "")
	} else {
		err = s.server.Serve(s.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Close aborts every connection. A client takes a stream that ends cleanly for a
// finished run, and reconnects only to one that breaks.
func (s *Server) Close() {
	_ = s.server.Close()   // it fails only if the listener is closed
	_ = s.listener.Close() // in case Serve was never called
}
