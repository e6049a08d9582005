package sshsign

import (
	"bytes"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// OpenKey returns the signer for the text of a key file, and a function to call when it has signed. For a
// public key, or a private one with a passphrase, it asks the ssh-agent that listens at socket.
func OpenKey(text []byte, socket string) (_ ssh.Signer, release func(), _ error) {
	signer, err := ssh.ParsePrivateKey(text)
	if err == nil {
		return signer, func() {}, nil
	}
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && locked.PublicKey != nil {
		return fromAgent(locked.PublicKey, socket)
	}
	if public, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
		return fromAgent(public, socket)
	}
	return nil, nil, fmt.Errorf("it is no key that can be read here (%w); "+
		"give an SSH private key, or the .pub file of a key in ssh-agent", err)
}

func fromAgent(key ssh.PublicKey, socket string) (_ ssh.Signer, release func(), _ error) {
	if socket == "" {
		return nil, nil, errors.New("it is a public key or has a passphrase, and SSH_AUTH_SOCK names no ssh-agent; " +
			"start one, and add the key with ssh-add")
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot reach the ssh-agent of SSH_AUTH_SOCK: %w", err)
	}
	release = func() { _ = conn.Close() }
	signers, err := agent.NewClient(conn).Signers()
	for _, signer := range signers {
		if bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer, release, nil
		}
	}
	release()
	if err != nil {
		return nil, nil, fmt.Errorf("ssh-agent does not list its keys: %w", err)
	}
	return nil, nil, fmt.Errorf("ssh-agent lacks the key %s; add it with ssh-add", ssh.FingerprintSHA256(key))
}
