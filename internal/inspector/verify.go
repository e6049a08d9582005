package inspector

import (
	"net/http"

	"github.com/foldgraph/foldgraph/internal/audit"
)

type verdict struct {
	Faults      []string `json:"faults"`
	Notes       []string `json:"notes"`
	Checkpoints int      `json:"checkpoints"`
	Trusted     int      `json:"trusted,omitzero"`
}

func (in *inspector) verify(r *http.Request) (*verdict, error) {
	thread := r.URL.Query().Get("id")
	if _, err := in.reader.Header(r.Context(), thread); err != nil {
		return nil, err // an empty ID would verify the whole store
	}
	report, err := audit.Verify(r.Context(), in.log.Source(), audit.VerifyRequest{Thread: thread})
	if err != nil {
		return nil, err
	}
	return &verdict{sentences(report.Faults), sentences(report.Notes), report.Steps, report.Trusted + report.Migrations}, nil
}

func sentences(findings []audit.Finding) (texts []string) {
	for _, finding := range findings {
		texts = append(texts, finding.String())
	}
	return texts
}
