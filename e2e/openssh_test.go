//go:build node

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/foldgraph/foldgraph/events"
)

func TestStockSSHKeygenAcceptsOurSignatures(t *testing.T) {
	s := newSite(t)
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		s.start("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", kind).wait().ok()
		public, err := os.ReadFile(filepath.Join(s.dir, kind+".pub"))
		noError(t, err)
		s.write("signers", kind+` namespaces="foldgraph-answer" `+string(public))
		s.engine("user", "add", kind, "--key", kind+".pub").ok()
		s.answer(kind, s.askSigned(kind).ID, "true", kind, "--sign", kind, "--reason", "née <ok>").is(events.Done)
		s.replay("verify", kind, "--signers", "signers").ok()

		steps := decode[[]struct {
			Answers []events.Answer `json:"answers"`
		}](s.replay("history", kind, "--json").ok())
		signature := steps[1].Answers[0].Signature
		verify := []string{"-Y", "verify", "-f", "signers", "-I", kind, "-n", "foldgraph-answer", "-s", s.write("sig", signature.SSH)}
		s.withStdin(signature.Message).start("ssh-keygen", verify...).wait().ok().prints("Good")
		s.withStdin(signature.Message+" ").start("ssh-keygen", verify...).wait().exits(255)
	}
}
