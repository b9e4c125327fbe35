package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/onceward/onceward/internal/task"
)

// Server says where a server is and how to authenticate to it.
type Server struct {
	// URL is where its card is found, without the well-known path.
	URL   string
	Token string
	// Client defaults to http.DefaultClient. Its redirects are not followed: they would turn a POST into a GET.
	Client *http.Client
}

// Conn is a server whose card has been read. It is safe for concurrent use.
//
// It sends each call once and keeps numbers exact, which the official client does not do. Whether a call may be
// repeated is for its user to decide.
type Conn struct {
	Server
	// Retention is how long the server keeps an ended task, and Tombstone how long it remembers a key.
	// Both are zero unless its card promises to deduplicate.
	Retention, Tombstone time.Duration
	Push, Streaming      bool

	endpoint string
	dialect  task.Dialect
	rest     bool
	tenant   string

	namesCaller bool
}

// card holds what the cards of A2A 0.3 and 1.0 say of reaching a server.
type card struct {
	Interfaces []iface `json:"supportedInterfaces"`

	URL        string  `json:"url"`
	Transport  string  `json:"preferredTransport"`
	Additional []iface `json:"additionalInterfaces"`

	Capabilities struct {
		Push       bool `json:"pushNotifications"`
		Streaming  bool `json:"streaming"`
		Extensions []struct {
			URI    string          `json:"uri"`
			Params json.RawMessage `json:"params"`
		} `json:"extensions"`
	} `json:"capabilities"`
}

type iface struct {
	URL       string `json:"url"`
	Binding   string `json:"protocolBinding"`
	Transport string `json:"transport"`
	Version   string `json:"protocolVersion"`
	Tenant    string `json:"tenant"`
}

const cardPath = "/.well-known/agent-card.json"

// Dial reads the server's card and picks the first interface that this package speaks: A2A 1.0 over
// JSON-RPC or HTTP+JSON, or else 0.3 over JSON-RPC.
func Dial(ctx context.Context, s Server) (*Conn, error) {
	s.URL = strings.TrimRight(strings.TrimSuffix(s.URL, cardPath), "/")
	base, err := url.Parse(s.URL)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" {
		return nil, fmt.Errorf("%w: its URL must start with http:// or https:// and name a host", ErrUnusable)
	}
	client := *cmp.Or(s.Client, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	s.Client = &client

	c := &Conn{Server: s}
	body, err := c.do(ctx, http.MethodGet, s.URL+cardPath, nil)
	if err != nil {
		return nil, fmt.Errorf("read the agent card: %w", err)
	}
	var card card
	if err := json.Unmarshal(body, &card); err != nil {
		return nil, fmt.Errorf("read the agent card: %w", err)
	}
	c.Push, c.Streaming = card.Capabilities.Push, card.Capabilities.Streaming
	for _, e := range card.Capabilities.Extensions {
		var p struct {
			RetentionSeconds, TombstoneSeconds float64
			NamesCaller                        bool
		}
		if e.URI == ExtensionURI && json.Unmarshal(e.Params, &p) == nil && p.RetentionSeconds > 0 {
			c.namesCaller = p.NamesCaller
			c.Retention, c.Tombstone = seconds(p.RetentionSeconds), seconds(max(p.TombstoneSeconds, p.RetentionSeconds))
		}
	}
	return c, c.choose(&card, base)
}

func seconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(s, century) * float64(time.Second))
}

func (c *Conn) choose(card *card, base *url.URL) error {
	const rpc, rest = string(a2a.TransportProtocolJSONRPC), string(a2a.TransportProtocolHTTPJSON)
	offered := append(card.Interfaces, iface{URL: card.URL, Binding: cmp.Or(card.Transport, rpc)})
	for _, i := range append(offered, card.Additional...) {
		binding, current := cmp.Or(i.Binding, i.Transport), strings.HasPrefix(i.Version, "1.")
		at, err := url.Parse(i.URL)
		if err != nil || i.URL == "" || (binding != rpc && (binding != rest || !current)) {
			continue
		}
		// Credentials go only where they were meant to.
		if at.Scheme != base.Scheme || !strings.EqualFold(at.Host, base.Host) {
			return fmt.Errorf("%w: its card points to %q, another origin; use that as its URL", ErrUnusable, at.Scheme+"://"+at.Host)
		}
		c.endpoint, c.rest, c.tenant, c.dialect = i.URL, binding == rest, i.Tenant, task.V03
		if current {
			c.dialect = task.V10
		}
		return nil
	}
	return fmt.Errorf("%w: its card offers neither A2A 1.0 over JSON-RPC or HTTP+JSON, nor 0.3 over JSON-RPC", ErrUnusable)
}
