package shop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// As with a real provider's test cards, the last two digits of an amount choose what happens.
const (
	Declined = 2 // the card is refused at once
	Bounced  = 3 // the payment is accepted, and its webhook says that it failed
)

// Payments is a payment provider. It confirms each payment on payments.webhook.
type Payments struct {
	http.ServeMux
	js jetstream.JetStream

	mutex    sync.Mutex
	payments map[string]*payment // by idempotency key
}

type payment struct {
	ID        string `json:"id"`
	Reference string `json:"reference"`
	Cents     int    `json:"cents"`
	Status    string `json:"status"`
}

// NewPayments returns a provider for callers that have the token.
func NewPayments(js jetstream.JetStream, token string) *Payments {
	p := &Payments{js: js, payments: map[string]*payment{}}
	for route, handle := range map[string]http.HandlerFunc{"POST /payments": p.charge, "POST /references/{reference}/reverse": p.reverse} {
		p.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				http.Error(w, "wrong token", http.StatusUnauthorized)
				return
			}
			handle(w, r)
		})
	}
	return p
}

// Taken is the cents that have been paid under a reference, and not given back.
func (p *Payments) Taken(reference string) (cents int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, made := range p.payments {
		if made.Reference == reference && made.Status == "succeeded" {
			cents += made.Cents
		}
	}
	return cents
}

func (p *Payments) charge(w http.ResponseWriter, r *http.Request) {
	var asked payment
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		http.Error(w, "not a payment", http.StatusBadRequest)
		return
	}
	if asked.Cents%100 == Declined {
		http.Error(w, "card declined", http.StatusPaymentRequired)
		return
	}
	made := p.once(r.Header.Get("Idempotency-Key"), asked)
	// The webhook may well arrive before this reply does.
	if err := publish(r.Context(), p.js, "payments.webhook", made, jetstream.WithMsgID(made.ID)); err != nil {
		http.Error(w, "try again", http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(made) // if it is lost, the caller asks again
}

func (p *Payments) once(key string, asked payment) payment {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.payments[key] == nil {
		asked.ID, asked.Status = fmt.Sprint("pay-", len(p.payments)+1), "succeeded"
		if asked.Cents%100 == Bounced {
			asked.Status = "failed"
		}
		p.payments[key] = &asked
	}
	return *p.payments[key]
}

func (p *Payments) reverse(w http.ResponseWriter, r *http.Request) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	status := http.StatusNotFound
	for _, made := range p.payments {
		if made.Reference == r.PathValue("reference") {
			made.Status, status = "reversed", http.StatusNoContent
		}
	}
	w.WriteHeader(status)
}
