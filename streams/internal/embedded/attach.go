package embedded

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

// greetingWait bounds the wait for a listener to say who it is.
const greetingWait = time.Second

// errOtherOwner means that the owner does not serve the store in the way that was asked for.
var errOtherOwner = errors.New(
	"stop that process, which may be any engine or replay command, a worker too; or leave the setting out")

// attach reaches the owner. The port may have passed to a stranger since it was
// announced, so the token is not sent until the listener has shown the owner's ID.
func (s *Supervisor) attach() (net.Conn, error) {
	owner, err := s.dir.owner()
	if err != nil {
		return nil, err
	}
	stored, err := s.dir.settings()
	if err != nil {
		return nil, err
	}
	if !s.connected {
		if err := s.checkOwner(stored, owner); err != nil {
			return nil, err
		}
	}
	conn, err := net.DialTimeout("tcp", owner.Address, greetingWait)
	if err != nil {
		return nil, err
	}
	greeted, err := greet(conn, owner.ServerID)
	if err != nil {
		conn.Close()
		return nil, err
	}
	if !s.connected && s.cfg.Writer {
		s.warnOfSyncMode(stored)
	}
	s.adopt(stored, owner)
	return greeted, nil
}

// checkOwner refuses an owner that does not do what this process asks of the server.
func (s *Supervisor) checkOwner(stored settings, o owner) error {
	switch {
	case s.port != 0 && s.port != stored.Port:
		return fmt.Errorf("cannot listen on %s: another process serves %s on %s; %w",
			s.cfg.Listen, s.dir, o.Address, errOtherOwner)
	case s.cfg.MustSync && stored.LazySync:
		return refusal.WrongCall("another process serves %s, and syncs lazily; %w", s.dir, errOtherOwner)
	case s.cfg.MaxBytes != 0 && stored.MaxBytes == 0:
		return refusal.WrongCall("another process serves %s, with no size limit; %w", s.dir, errOtherOwner)
	case s.cfg.MaxBytes != 0 && s.cfg.MaxBytes != stored.MaxBytes:
		return refusal.WrongCall("another process serves %s, with a size limit of %d bytes; %w",
			s.dir, stored.MaxBytes, errOtherOwner)
	}
	return nil
}

func (s *Supervisor) warnOfSyncMode(stored settings) {
	switch {
	case stored.LazySync && !s.cfg.LazySync:
		s.cfg.Logger.Warn("the process that serves this store syncs lazily, " +
			"so a power failure can lose acknowledged steps")
	case !stored.LazySync && s.cfg.LazySync:
		s.cfg.Logger.Warn("the process that serves this store syncs every step, so this one does too")
	}
}

// greetedConn hands the client the greeting that greet consumed.
type greetedConn struct {
	net.Conn
	reader io.Reader
}

func (c greetedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// greet fails unless the listener introduces itself as the server with the given ID.
func greet(conn net.Conn, serverID string) (net.Conn, error) {
	if err := conn.SetReadDeadline(time.Now().Add(greetingWait)); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	line, err := reader.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	var info struct {
		ID string `json:"server_id"`
	}
	err = json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO ")), &info)
	if err != nil || info.ID != serverID {
		return nil, fmt.Errorf("something else listens on %s", conn.RemoteAddr())
	}
	unread := io.MultiReader(bytes.NewReader(bytes.Clone(line)), reader)
	return greetedConn{conn, unread}, conn.SetReadDeadline(time.Time{})
}
