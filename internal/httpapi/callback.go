package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"go.uber.org/zap"

	"github.com/foldgraph/foldgraph/events"
	"github.com/foldgraph/foldgraph/internal/httpapi/guard"
	"github.com/foldgraph/foldgraph/internal/ops"
)

// callbackRoute is the one route whose body is not a JSON object, and whose path is its credential.
const callbackRoute = "POST /callbacks/{token}"

// callback answers with fixed words, since its caller must learn nothing of the thread.
func (a *API) callback(w http.ResponseWriter, r *http.Request) {
	err := a.engine.Callback(r.Context(), ops.CallbackRequest{
		Token: r.PathValue("token"), ContentType: r.Header.Get("Content-Type"), Body: r.Body,
	})
	overServerLimit, cutShort := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_, _ = fmt.Fprintln(w, `{"ok":true}`) // a client that has gone needs no answer
	case errors.Is(err, ops.ErrUnknownCallback):
		guard.Fail(w, http.StatusNotFound, "unknown_callback", ops.ErrUnknownCallback.Error())
	case errors.Is(err, ops.ErrCallbackGone):
		guard.Fail(w, http.StatusGone, "gone", "this callback is no longer good")
	case cutShort:
		guard.TooLarge(w, overServerLimit.Limit)
	case ops.Code(err) == ops.TooLarge:
		guard.TooLarge(w, events.MaxValueBytes)
	case errors.Is(err, ops.ErrCallbackBody):
		guard.Fail(w, http.StatusBadRequest, "bad_request", err.Error())
	default:
		a.engine.Logger().Warn("a callback could not be delivered", zap.Error(err))
		guard.Fail(w, http.StatusServiceUnavailable, "unavailable", "the callback cannot be taken now; try again")
	}
}
