// Package vendors is the outside services of a loan, on HTTP: credit bureaus, an identity check, a valuer,
// a bank that pays, and the lender's register of loans. They keep their own books, and do not import foldgraph.
package vendors

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Callback is the path under which Trouble sees the valuer's own call.
const Callback = "callback"

// A Call is one request to a vendor.
type Call struct {
	Path string `json:"-"`
	Key  string `json:"-"` // its Idempotency-Key

	Loan       string  `json:"loan"`
	Amount     float64 `json:"amount"`
	ReplyTo    string  `json:"reply_to"`
	Payment    string  `json:"payment"`
	PaymentKey string  `json:"payment_key"`
}

// Vendors serves all of them.
type Vendors struct {
	Books

	// Trouble may delay a call, or fail it with a status other than 0, before its vendor sees it.
	// Its context ends when the caller hangs up.
	Trouble func(context.Context, Call) (status int)

	open       context.Context
	close      context.CancelFunc
	valuations sync.WaitGroup
}

// New returns vendors whose books are empty.
func New() *Vendors {
	v := &Vendors{Trouble: func(context.Context, Call) int { return 0 }}
	v.accounts = map[string]*Account{}
	v.open, v.close = context.WithCancel(context.Background())
	return v
}

// Close drops the valuations that have not been delivered. Stop the server first.
func (v *Vendors) Close() {
	v.close()
	v.valuations.Wait()
}

func (v *Vendors) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := Call{Path: r.URL.Path, Key: r.Header.Get("Idempotency-Key")}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch call.Path { // the bank knows a loan only by the key of its payment
	case "/payments":
		call.Loan = strings.TrimPrefix(call.Key, "pay-")
	case "/reversals":
		call.Loan = strings.TrimPrefix(call.PaymentKey, "pay-")
	}
	if status := v.Trouble(r.Context(), call); status != 0 {
		http.Error(w, http.StatusText(status), status)
		return
	}
	reply, err := v.answer(call)
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply) // if it is lost, the caller asks again
}

var scores = map[string]int{"/bureaus/a": 710, "/bureaus/b": 695, "/bureaus/c": 730}

func (v *Vendors) answer(call Call) (reply map[string]any, err error) {
	if score, isBureau := scores[call.Path]; isBureau {
		return map[string]any{"score": score}, nil
	}
	switch call.Path {
	case "/kyc":
		return map[string]any{"verified": true}, nil
	case "/valuations":
		v.valuations.Go(func() { v.deliverValuation(call) })
		return nil, nil
	}
	return v.enter(call)
}

// deliverValuation calls back until it gets an answer that is not an outage.
func (v *Vendors) deliverValuation(order Call) {
	for v.open.Err() == nil {
		status := v.Trouble(v.open, Call{Path: Callback, Loan: order.Loan})
		if status == 0 {
			status = post(v.open, order.ReplyTo, `{"value": 320000}`)
		}
		if status < http.StatusInternalServerError {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func post(ctx context.Context, url, body string) (status int) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return http.StatusBadRequest
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return http.StatusServiceUnavailable
	}
	defer response.Body.Close()
	return response.StatusCode
}
