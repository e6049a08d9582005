package inspector

import (
	"net/http"

	"github.com/foldgraph/foldgraph/internal/ops"
)

type verification struct {
	Faults      []string `json:"faults"`
	Notes       []string `json:"notes"`
	Checkpoints int      `json:"checkpoints"`
	Trusted     int      `json:"trusted,omitzero"`
}

func (in *inspector) verify(r *http.Request) (*verification, error) {
	named := in.named(r)
	if _, err := in.Engine.Header(r.Context(), named); err != nil {
		return nil, err // an empty ID would verify the whole store
	}
	request := ops.VerifyRequest{Caller: named.Caller}
	request.Thread = named.Thread
	report, err := in.Engine.Verify(r.Context(), request)
	if err != nil {
		return nil, err
	}
	v := &verification{Checkpoints: report.Steps, Trusted: report.Trusted + report.Migrations}
	for _, fault := range report.Faults {
		v.Faults = append(v.Faults, fault.String())
	}
	for _, note := range report.Notes {
		v.Notes = append(v.Notes, note.String())
	}
	return v, nil
}
