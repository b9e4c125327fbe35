//go:build linux

package emulated

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/onceward/onceward/internal/lambda"
)

// pool scales a function as Lambda does: an invocation takes an idle instance, or else starts one.
type pool struct {
	function Function

	mu   sync.Mutex
	idle []*Instance
	busy map[*Instance]bool
}

func (p *pool) invoke(ctx context.Context, event []byte) ([]byte, error) {
	i, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := i.Invoke(ctx, event)
	if err != nil {
		i.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.busy, i); err == nil {
		p.idle = append(p.idle, i)
	}
	return reply, err
}

// batch invokes the function for an event source.
func (p *pool) batch(ctx context.Context, event json.RawMessage) (reply lambda.BatchReply, _ error) {
	body, err := p.invoke(ctx, event)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, fmt.Errorf("%s answered a batch with %q: %w", p.function.ID, body, err)
	}
	return reply, nil
}

func (p *pool) take(ctx context.Context) (i *Instance, err error) {
	p.mu.Lock()
	if n := len(p.idle); n > 0 {
		i, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	p.mu.Unlock()
	if i == nil {
		if i, err = Launch(ctx, p.function); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy[i] = true
	return i, nil
}

// close is for a pool whose invocations have all returned.
func (p *pool) close() {
	for _, i := range p.idle {
		i.Close()
	}
	p.idle = nil
}
