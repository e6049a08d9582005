package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/foldgraph/foldgraph/events"
)

func deployFile(t *testing.T, name string) string {
	data, err := os.ReadFile(repoPath(filepath.Join("deploy", name)))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// servesOnLoopback runs a deployment file's command with a free port in place of its own, and runs a graph on it.
func (s *site) servesOnLoopback(command []string) {
	s.t.Helper()
	for i, word := range command {
		if strings.HasSuffix(word, ":2024") {
			command[i] = "127.0.0.1:0"
		}
	}
	p := s.start(filepath.Base(command[0]), command[1:]...)
	var ready map[string]string
	if line := p.firstLine(); events.Unmarshal([]byte(line), &ready) != nil {
		s.t.Fatalf("the ready line is %s", line)
	}
	(&httpServer{p, ready["http"], ""}).request(http.StatusOK, http.MethodGet, "/readyz", "")
	s.engine("deploy", repoPath("examples/report.yaml")).ok()
	s.engine("run", "report", "--input", `{"topics": ["a"]}`).is(events.Done)
}

func TestTheCommandsOfTheImageAndTheUnitServe(t *testing.T) {
	t.Parallel()
	for file, pattern := range map[string]string{"Dockerfile": `(?m)^CMD (.*)`, "foldgraph.service": `(?m)^ExecStart=(.*)`} {
		line := regexp.MustCompile(pattern).FindStringSubmatch(deployFile(t, file))[1]
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(`[]", `, r) })
		newSite(t).servesOnLoopback(words)
	}
}

func TestTheServersOfTheComposeFileFormACluster(t *testing.T) {
	t.Parallel()
	d := &deployment{site: newSite(t), nodes: map[string]*process{}}
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	secrets := regexp.MustCompile(`\$\{[^}]*}`)
	d.check(yaml.Unmarshal([]byte(secrets.ReplaceAllString(deployFile(t, "compose.yaml"), "1a2b3c4d5e6f7a8b9c")), &compose))
	servers := []string{"nats1", "nats2", "nats3"}
	var addresses []string
	for _, name := range servers {
		addresses = append(addresses, name+":4222", meshAddress(), name+":6222", meshAddress())
	}
	onLoopback := strings.NewReplacer(addresses...)
	siteOf := func(service string) *site {
		s := d.site
		for name, value := range compose.Services[service].Environment {
			s = s.withEnv(name + "=" + onLoopback.Replace(value))
		}
		return s
	}
	for _, name := range servers {
		config := strings.NewReplacer("0.0.0.0", name, "/data", name).Replace(deployFile(t, "nats.conf"))
		d.write(name+".conf", onLoopback.Replace(config))
		(&deployment{site: siteOf(name), nodes: d.nodes}).startNode(name)
	}
	siteOf("engine").servesOnLoopback(compose.Services["engine"].Command)
}
