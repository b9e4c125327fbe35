package lambda_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
)

const childEnv = "ONCEWARD_TEST_FUNCTION"

// TestMain doubles as a function whose stream goes on once its standard input is closed.
func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		lambda.Start(function(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "first")
			_, _ = io.ReadAll(os.Stdin)
			fmt.Fprint(w, "then ", r.Context().Err())
		}))
	}
	os.Exit(m.Run())
}

func TestLambdaRuntimeStreamsTheReply(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	posts := make(chan *http.Request)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			select {
			case posts <- r:
			case <-ctx.Done():
			}
			<-ctx.Done()
			return
		}
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10))
		fmt.Fprint(w, `{"httpMethod":"GET","path":"/"}`)
	}))
	t.Cleanup(api.Close)
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = []string{childEnv + "=1", "AWS_LAMBDA_RUNTIME_API=" + api.Listener.Addr().String()}
	stdin, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })

	var post *http.Request
	select {
	case post = <-posts:
	case <-ctx.Done():
		t.Fatal("the function posted no reply")
	}
	if got := post.Header.Get("Content-Type"); got != "application/vnd.awslambda.http-integration-response" {
		t.Errorf("content type %s", got)
	}
	const want = `{"statusCode":200,"headers":{"Content-Type":"text/event-stream"}}` + "\x00\x00\x00\x00\x00\x00\x00\x00first"
	start := make([]byte, len(want))
	if _, err := io.ReadFull(post.Body, start); err != nil || string(start) != want {
		t.Fatalf("the stream began with %q, %v", start, err)
	}
	stdin.Close()
	if rest, err := io.ReadAll(post.Body); err != nil || string(rest) != "then <nil>" {
		t.Errorf("the stream ended with %q, %v", rest, err)
	}
}
