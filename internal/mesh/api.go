package mesh

import (
	"github.com/foldgraph/foldgraph/internal/natsapi"
	"github.com/foldgraph/foldgraph/internal/notice"
)

type api struct{ *natsapi.Server }

func newAPI(s *Server) *api { return &api{natsapi.New(s.stack)} }

func (a *api) listen(release string) error { return a.Listen(release) }
func (a *api) deafen()                     { a.StopListening() }
func (a *api) end()                        { a.Close() }

var encodeNotice = notice.Encode
