package link

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

func TestWhatAClusterSaysInPassingIsTriedAgain(t *testing.T) {
	t.Parallel()
	for refusal, want := range map[*server.ApiError]bool{
		server.NewJSStreamWrongLastSequenceConstantError(): true,
		server.NewJSStreamDuplicateMessageConflictError():  true,
		server.NewJSAtomicPublishIncompleteBatchError():    true,
		server.NewJSAtomicPublishTooManyInflightError():    true,
		server.NewJSStreamTooManyRequestsError():           true,
		server.NewJSClusterNotAvailError():                 true,
		server.NewJSClusterNotLeaderError():                true,
		server.NewJSStreamOfflineError():                   true,
		server.NewJSConsumerOfflineError():                 true,
		server.NewJSStreamWrongLastSequenceError(1):        false,
		server.NewJSStreamWrongLastMsgIDError("id"):        false,
		server.NewJSStreamMessageExceedsMaximumError():     false,
		server.NewJSInsufficientResourcesError():           false,
	} {
		if got := Retriable(&jetstream.APIError{ErrorCode: jetstream.ErrorCode(refusal.ErrCode)}); got != want {
			t.Errorf("%v: transient is %v", refusal, got)
		}
	}
}
