package ledger

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Checkpoint is a signed size and root of a tree, in the format c2sp.org/tlog-checkpoint.
type Checkpoint struct {
	Origin string    `json:"origin"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
	// Text is the signed note.
	Text string `json:"text"`
}

func (c *Checkpoint) String() string { return fmt.Sprintf("%s at size %d", c.Origin, c.Size) }

// ParseCheckpoint reads a checkpoint, and does not check its signature; see [PublicKey.Verify].
func ParseCheckpoint(text string) (*Checkpoint, error) {
	body, _, isSigned := strings.Cut(text, "\n\n")
	lines := strings.Split(body, "\n")
	if len(lines) < 3 || lines[0] == "" {
		return nil, errors.New("it does not begin with an origin, a size and a root hash")
	}
	size, ok := parseCount(lines[1])
	if !ok {
		return nil, errors.New("its second line is not a size")
	}
	root, err := tlog.ParseHash(lines[2])
	if err != nil {
		return nil, errors.New("its third line is not a root hash")
	}
	if !isSigned {
		return nil, errors.New("its signature is missing")
	}
	return &Checkpoint{Origin: lines[0], Size: size, Root: root, Text: text}, nil
}

// parseCount takes only the one way to write a number that the formats allow.
func parseCount(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && strconv.FormatInt(n, 10) == text
}

// PublicKey checks checkpoints.
type PublicKey struct {
	text     string
	verifier note.Verifier
}

// ParsePublicKey reads the text of a .pub file. Its errors never quote that, as it may be a private key.
func ParsePublicKey(text string) (*PublicKey, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, privatePrefix) {
		return nil, errors.New("it is the private key; give the file that ends in .pub")
	}
	verifier, err := note.NewVerifier(text)
	if err != nil {
		return nil, errors.New("it is not a public seal key; give the .pub file that engine seal made")
	}
	return &PublicKey{text: text, verifier: verifier}, nil
}

func (k *PublicKey) String() string { return k.text }

// Verify fails unless the key has signed the checkpoint. Other signatures, such as a witness's, are ignored.
func (k *PublicKey) Verify(c *Checkpoint) error {
	_, err := note.Open([]byte(c.Text), note.VerifierList(k.verifier))
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*note.UnverifiedNoteError)):
		return fmt.Errorf("the checkpoint %v has no signature of the key %s: another key signed it",
			c, k.verifier.Name())
	}
	return fmt.Errorf("the checkpoint %v has a missing or bad signature: it was edited or forged", c)
}

// Open reads a checkpoint that the key has signed.
func (k *PublicKey) Open(text string) (*Checkpoint, error) {
	checkpoint, err := ParseCheckpoint(text)
	if err != nil {
		return nil, err
	}
	return checkpoint, k.Verify(checkpoint)
}
