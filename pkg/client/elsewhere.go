package client

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/onceward/onceward/internal/store/claims"
	"github.com/onceward/onceward/internal/task"
)

// servers lists each URL and Caller under which an outbox has saved a message. No URL holds a line break.
var servers = claims.NewSpace("outbox servers")

func (c *Client) listing() string { return c.config.URL + "\n" + c.config.Caller }

func (c *Client) enlist(ctx context.Context) error {
	if c.listed.Load() {
		return nil
	}
	err := c.outbox.note(ctx, claims.Write{Listing: claims.List, Now: task.At(c.now()), Record: claims.Record{
		Key: claims.Key{Space: servers, ID: task.Derive("outbox server", c.listing()).String()}, Data: []byte(c.listing()),
	}})
	c.listed.Store(err == nil)
	return err
}

// Stray is a message that is pending in the same outbox for another URL or Caller.
type Stray struct {
	URL, Caller string
	Intent
}

// Elsewhere yields the pending messages that only a client with another URL or Caller can recover. One server can
// have several URLs, such as with localhost and with 127.0.0.1. It does not call the server.
func (c *Client) Elsewhere(ctx context.Context) iter.Seq2[Stray, error] {
	return func(yield func(Stray, error) bool) {
		c.elsewhere(ctx, func(url, caller string, e *entry, err error) bool {
			if err != nil {
				return yield(Stray{}, err) && ctx.Err() == nil
			}
			return yield(Stray{url, caller, e.public()}, nil)
		})
	}
}

func (c *Client) elsewhere(ctx context.Context, visit func(url, caller string, e *entry, err error) bool) {
	outbox{store: c.outbox.store, space: servers}.each(ctx, func(server *entry, err error) bool {
		if err != nil {
			return visit("", "", nil, err)
		}
		if string(server.Data) == c.listing() {
			return true
		}
		url, caller, _ := strings.Cut(string(server.Data), "\n")
		more := true
		outbox{store: c.outbox.store, space: claims.NewSpace("outbox", url, caller)}.pending(ctx, func(e *entry, err error) bool {
			if err != nil {
				err = fmt.Errorf("%s: %w", url, err)
			}
			more = visit(url, caller, e, err)
			return more
		})
		return more
	})
}
