package ddb_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/store/ddb"
)

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestASmallPutTakesOneWriteAndALargeOneArrivesWhole(t *testing.T) {
	bodies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		_, _ = io.WriteString(w, "{}")
	}))
	defer server.Close()
	var writes atomic.Int64
	cfg := ddblocal.Config(server.URL)
	cfg.HTTPClient = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return countedConn{conn, &writes}, err
	}}}
	for _, size := range []int{1000, 100_000} {
		text := strings.Repeat("x", size)
		put := &types.Put{TableName: aws.String("table"), Item: ddb.Item{ddb.PK: ddb.S(text)}}
		if err := ddb.Write(t.Context(), dynamodb.NewFromConfig(cfg), []types.TransactWriteItem{{Put: put}}); err != nil {
			t.Fatal(err)
		}
		if body := <-bodies; !strings.Contains(body, `"`+text+`"`) || (size == 1000 && writes.Load() != 1) {
			t.Errorf("a put of %d bytes arrived with %d, after %d writes", size, len(body), writes.Load())
		}
	}
}
