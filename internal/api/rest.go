package api

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/wire"
)

// route is a method of A2A 1.0, with its place in HTTP+JSON.
type route struct {
	method string
	verb   string
	// path has a {name} for each parameter that it carries.
	path string
	// hasBody is set where the parameters are the body, and not the path and the query.
	hasBody bool
	// tenanted is set where one more segment comes before path.
	tenanted bool
}

// routes is in order of precedence, since an ID may hold anything that a path does.
var routes = withTenants([]route{
	{method: "SendMessage", verb: http.MethodPost, path: "/message:send", hasBody: true},
	{method: "SendStreamingMessage", verb: http.MethodPost, path: "/message:stream", hasBody: true},
	{method: "GetExtendedAgentCard", verb: http.MethodGet, path: "/extendedAgentCard"},
	{method: "ListTasks", verb: http.MethodGet, path: "/tasks"},
	{method: "CreateTaskPushNotificationConfig", verb: http.MethodPost, path: "/tasks/{taskId}/pushNotificationConfigs", hasBody: true},
	{method: "ListTaskPushNotificationConfigs", verb: http.MethodGet, path: "/tasks/{taskId}/pushNotificationConfigs"},
	{method: "GetTaskPushNotificationConfig", verb: http.MethodGet, path: "/tasks/{taskId}/pushNotificationConfigs/{id}"},
	{method: "DeleteTaskPushNotificationConfig", verb: http.MethodDelete, path: "/tasks/{taskId}/pushNotificationConfigs/{id}"},
	{method: "CancelTask", verb: http.MethodPost, path: "/tasks/{id}:cancel"},
	{method: "SubscribeToTask", verb: http.MethodPost, path: "/tasks/{id}:subscribe"},
	{method: "SubscribeToTask", verb: http.MethodGet, path: "/tasks/{id}:subscribe"},
	{method: "GetTask", verb: http.MethodGet, path: "/tasks/{id}"},
})

// withTenants lists every route a second time behind a tenant, after all that have none.
func withTenants(routes []route) []route {
	for _, r := range routes {
		r.tenanted = true
		routes = append(routes, r)
	}
	return routes
}

func (c *call) serveREST() error {
	c.dialect, c.mediaType = task.V10, c.restMediaType()
	r, err := c.route()
	if err != nil {
		return err
	}
	c.method = r.method
	if err := c.authenticate(); err != nil {
		return err
	}
	if err := c.negotiate(); err != nil {
		return err
	}
	if r.hasBody {
		c.pathTaskID = r.pathValues(c.r.URL).Get("taskId")
		c.params, err = c.body()
	} else if c.params, err = r.params(c.r.URL); err == nil && r.verb == http.MethodPost && c.r.ContentLength > 0 {
		// The body has nothing that the method needs, but a broken request must not cancel a task.
		_, err = wire.Read(c.r.Body)
	}
	if err != nil {
		return err
	}
	if stream := c.streaming(); stream != nil {
		return stream()
	}
	var result []byte
	if c.method == "ListTasks" {
		result, err = c.list()
	} else {
		result, err = c.throughREST(r)
	}
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, result)
}

func (c *call) route() (*route, error) {
	var allowed []string
	known, path := false, c.r.URL.EscapedPath()
	for i := range routes {
		r := &routes[i]
		if _, ok := r.match(path); !ok {
			continue
		}
		known = true
		switch {
		case c.ReadOnly && r.verb != http.MethodGet:
		case r.verb == c.r.Method:
			return r, nil
		case !slices.Contains(allowed, r.verb):
			allowed = append(allowed, r.verb)
		}
	}
	if known {
		return nil, c.wrongVerb(allowed...)
	}
	return nil, wire.Errorf(wire.MethodNotFound, "There is nothing at %s. The agent card is at %s/.well-known/agent-card.json.", wire.Quote(path), c.baseURL(c.r))
}

func (r *route) pathValues(u *url.URL) url.Values {
	values, _ := r.match(u.EscapedPath())
	return values
}

// params returns the path's and the query's parameters as a JSON object, so that both bindings have one parser.
func (r *route) params(u *url.URL) ([]byte, error) {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, task.Invalid("The query string is malformed. Percent-encode its values.")
	}
	maps.Copy(query, r.pathValues(u))
	params := make(map[string]string, len(query))
	for name, values := range query {
		switch {
		case len(values) > 1:
			return nil, task.Invalid("The query has the duplicate key %s. Give each key once.", wire.Quote(name))
		case !utf8.ValidString(values[0]):
			return nil, task.Invalid("The URL has invalid UTF-8 in %s. Percent-encode the bytes of its UTF-8.", wire.Quote(name))
		case values[0] != "":
			params[name] = values[0]
		}
	}
	return wire.Marshal(params)
}
