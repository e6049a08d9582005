package inspector

import (
	"net/http"

	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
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

// seal says how much of a thread the ledger has sealed.
type seal struct {
	State string `json:"state"` // none, part, whole, or broken if the sealed head is not in the log
	Step  int    `json:"step"`
}

func (in *inspector) seal(r *http.Request) (seal, error) {
	s := seal{State: "none"}
	leaf, err := in.Engine.LastLeaf(r.Context(), in.named(r))
	if leaf == nil {
		return s, err
	}
	err = in.Engine.Timeline(r.Context(), in.named(r), func(t *views.Timeline) error {
		step, isLast, found := t.StepOfRecord(leaf.To, leaf.Head)
		switch {
		case !found:
			s = seal{State: "broken"}
		case isLast && t.Damage == nil:
			s = seal{"whole", step}
		default:
			s = seal{"part", step}
		}
		return nil
	})
	return s, err
}
