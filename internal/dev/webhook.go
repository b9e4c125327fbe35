package dev

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/aws/aws-lambda-go/events"

	"github.com/onceward/onceward/internal/lambda"
	"github.com/onceward/onceward/internal/webhook"
)

// loopbackGuard takes the subscriptions that the dev server takes, but asks no DNS and dials only loopback.
func loopbackGuard() *webhook.Guard {
	guard, _ := webhook.NewGuard(webhook.Loopback) // a constant
	guard.Lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host != "localhost" {
			return nil, &net.DNSError{Err: "only localhost resolves here", Name: host}
		}
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	guard.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
			return nil, errors.New("only loopback is dialled here")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return &guard
}

// deliver invokes the webhook function as the delivery queue's event source does.
func (s *Stack) deliver(ctx context.Context, event json.RawMessage) (reply lambda.BatchReply, _ error) {
	body, err := s.webhook(ctx, event)
	if err != nil {
		return reply, err
	}
	err = json.NewDecoder(body).Decode(&reply)
	return reply, err
}

// callback invokes the webhook function as API Gateway does.
func (s *Stack) callback(ctx context.Context, request events.APIGatewayProxyRequest) (*events.APIGatewayProxyStreamingResponse, error) {
	event, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := s.webhook(ctx, event)
	if err != nil {
		return nil, err
	}
	response, ok := reply.(*events.APIGatewayProxyStreamingResponse)
	if !ok {
		return nil, fmt.Errorf("the webhook function answered a request with a %T", reply)
	}
	return response, nil
}
