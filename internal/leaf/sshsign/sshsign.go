// Package sshsign makes and checks the signatures of answers, in the format of ssh-keygen -Y.
package sshsign

import (
	"fmt"
	"strings"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Namespace keeps a signature that was made for anything else from counting as an answer's.
const Namespace = "foldgraph-answer"

// Sign returns the armored signature of a message.
func Sign(signer ssh.Signer, message string) (string, error) {
	signature, err := sshsig.Sign(strings.NewReader(message), signer, sshsig.HashSHA512, Namespace)
	if err != nil {
		return "", err
	}
	return string(sshsig.Armor(signature)), nil
}

// Verify returns the key that has signed a message. Whose key that is, the caller must find out.
func Verify(armored, message string) (ssh.PublicKey, error) {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return nil, fmt.Errorf("it is not an SSH signature: %w", err)
	}
	if signature.Namespace != Namespace {
		return nil, fmt.Errorf("it has the namespace %.40q, and not %q", signature.Namespace, Namespace)
	}
	err = sshsig.Verify(strings.NewReader(message), signature, signature.PublicKey, signature.HashAlgorithm, Namespace)
	if err != nil {
		return nil, fmt.Errorf("it is not of this thread, question, actor, answer and reason: %w", err)
	}
	return signature.PublicKey, nil
}
