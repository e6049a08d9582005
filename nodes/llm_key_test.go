package nodes_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/foldgraph/foldgraph/nodes"
)

func TestAKeyIsMaskedInAReplyUnlessItIsAPlaceholder(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"choices": [{"message": {"content": "I have ` + key + `."}}]}`))
	}))
	defer server.Close()
	for key, want := range map[string]string{"none": "I have none.", "sk-4f9a": "I have ${LLM_KEY}."} {
		t.Setenv("LLM_KEY", key)
		write := new(nodes.Runner).Run(t.Context(), llmAttempt(t, server.URL, `api_key: "${LLM_KEY}"`, `["Hi"]`))
		if got := encode(t, write); !strings.Contains(got, want) {
			t.Errorf("with the key %s: got %s", key, got)
		}
	}
}
