package httpapi

import (
	"github.com/foldgraph/foldgraph/internal/ops"
	"github.com/foldgraph/foldgraph/internal/views"
)

// threadFilter takes the options that a search and a count share.
func (x *exchange) threadFilter() ops.ThreadSearch {
	return ops.ThreadSearch{
		Caller: x.caller(), Metadata: x.in.object("metadata"), Values: x.in.object("values"), Threads: x.in.texts("ids"),
		Activity: views.Activity(x.in.choice("status", "", "idle", "busy", "interrupted", "error")),
	}
}

func (a *API) searchThreads(x *exchange) error {
	request, page, keys := x.threadFilter(), x.in.page(10), x.in.choices("select", threadKeys...)
	request.SortBy = views.SortKey(x.in.choice("sort_by", "updated_at", "created_at", "thread_id", "status"))
	request.Ascending = x.in.choice("sort_order", "desc", "asc") == "asc"
	request.Offset, request.Limit = page.offset, page.limit
	if err := x.in.done(); err != nil {
		return err
	}
	var found []object
	for thread, err := range a.engine.SearchThreads(x.ctx, request) {
		if err != nil {
			return err
		}
		found = append(found, threadJSON(thread))
	}
	return x.reply(pick(found, keys))
}

func (a *API) countThreads(x *exchange) error {
	request := x.threadFilter()
	if err := x.in.done(); err != nil {
		return err
	}
	count, err := a.engine.CountThreads(x.ctx, request)
	if err != nil {
		return err
	}
	return x.reply(count)
}
