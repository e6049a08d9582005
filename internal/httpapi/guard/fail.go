package guard

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// Fail answers with an error, in the one shape that every route uses.
func Fail(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct { // a client that has gone needs no answer
		Code    string `json:"code"`
		Message string `json:"message"`
	}{code, message})
}

// TooLarge answers a request whose body is over the limit.
func TooLarge(w http.ResponseWriter, limit int64) {
	Fail(w, http.StatusRequestEntityTooLarge, "too_large",
		fmt.Sprintf("the body is over the limit of %d bytes; store large data elsewhere and send a reference", limit))
}
