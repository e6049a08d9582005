package ledger

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/foldgraph/foldgraph/internal/leaf/charset"
	"github.com/foldgraph/foldgraph/internal/leaf/refusal"
)

const (
	privatePrefix = "PRIVATE+KEY+"
	// These follow the name of the key's file.
	publicSuffix = ".pub"
	knownSuffix  = ".checkpoint"
)

// key signs checkpoints. Its files are never in the store.
type key struct {
	path   string
	signer note.Signer
	public *PublicKey
}

// Text is a key or a checkpoint as it was written, whatever an editor or a shell has done to the file.
func Text(saved string) string {
	return strings.TrimSpace(strings.ReplaceAll(saved, "\r\n", "\n")) + "\n"
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	text, _ := charset.Decode(data) // what is not text fails to parse
	return Text(text), err
}

// readKey also writes the public key's file, if that is missing.
func readKey(path string) (*key, error) {
	text, err := readText(path)
	if err != nil {
		return nil, refusal.WrongCall("the seal key: %w", err)
	}
	k, err := parseKey(strings.TrimSpace(text))
	if err != nil {
		return nil, refusal.WrongCall("%s is not a private seal key; give the file that engine seal made, "+
			"or a new name", path)
	}
	k.path = path
	_, err = os.Stat(path + publicSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		_ = writeFile(path+publicSuffix, k.public.text+"\n", 0o644, os.Link) // a mounted secret is read-only
	}
	return k, nil
}

// parseKey derives the public key, for which package note has no function.
func parseKey(text string) (*key, error) {
	signer, err := note.NewSigner(text)
	if err != nil {
		return nil, err
	}
	const fields = 5 // PRIVATE, KEY, the name, its hash, and an algorithm's byte with the seed
	secret, err := base64.StdEncoding.DecodeString(strings.SplitN(text, "+", fields)[fields-1])
	if err != nil {
		return nil, err
	}
	point := ed25519.NewKeyFromSeed(secret[1:]).Public().(ed25519.PublicKey)
	publicText, err := note.NewEd25519VerifierKey(signer.Name(), point)
	if err != nil {
		return nil, err
	}
	public, err := ParsePublicKey(publicText)
	return &key{signer: signer, public: public}, err
}

// makeKey names the key at random, and that name is the ledger's first origin.
func makeKey(path string) error {
	if _, err := os.Stat(path + publicSuffix); err == nil {
		return refusal.WrongCall("the seal key %s is missing, and its public key is there; "+
			"put the key back, or name a new file", path)
	}
	private, _, err := note.GenerateKey(rand.Reader, "foldgraph/"+randomName())
	if err != nil {
		return err
	}
	err = writeFile(path, private+"\n", 0o600, os.Link)
	if err != nil && !errors.Is(err, fs.ErrExist) { // or another process was first
		return refusal.WrongCall("making the seal key %s: %w", path, err)
	}
	return nil
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// writeFile shows a file only once it is whole. Place is [os.Rename], or [os.Link] to replace nothing.
func writeFile(path, text string, mode fs.FileMode, place func(from, to string) error) error {
	draft := path + "." + randomName()
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	return place(draft, path)
}

func (k *key) sign(origin string, size int64, root tlog.Hash) (*Checkpoint, error) {
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", origin, size, root)}, k.signer)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{Origin: origin, Size: size, Root: root, Text: string(signed)}, nil
}

// known returns the last checkpoint that was signed with this file, or nil.
func (k *key) known() (*Checkpoint, error) {
	text, err := readText(k.path + knownSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var checkpoint *Checkpoint
	if err == nil {
		checkpoint, err = k.public.Open(text)
	}
	if err != nil {
		return nil, refusal.WrongCall("%s: %w; put this key's latest checkpoint there, or remove the file",
			k.path+knownSuffix, err)
	}
	return checkpoint, nil
}

func (k *key) remember(c *Checkpoint) error {
	return writeFile(k.path+knownSuffix, c.Text, 0o644, os.Rename)
}
