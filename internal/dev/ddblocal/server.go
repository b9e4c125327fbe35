// Package ddblocal fetches and runs Amazon's DynamoDB Local, for the dev server and for tests.
//
// DynamoDB Local has no option to choose its address. It listens on every interface and checks no
// credentials, so keep real data out of it, and keep a firewall on when the network is not trusted.
package ddblocal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// Generous, because a JVM on a loaded machine is slow; a process that dies is noticed at once.
const startTimeout = 2 * time.Minute

// Options configures Start.
type Options struct {
	// Dir holds the database file, and is created if missing. Empty keeps everything in memory.
	Dir string
	// Port lets a server come back where its clients knew it. Empty picks a free one.
	Port string
	// Log takes the licence notice when DynamoDB Local is fetched. Nil means standard error.
	// The process's own output is shown only in the error of a start that fails.
	Log io.Writer
}

// Server is a running DynamoDB Local. It ends with the process that started it, however that ends.
type Server struct {
	// URL is the endpoint on loopback.
	URL string

	stop   func()
	exited chan struct{}
}

// Start fetches DynamoDB Local if need be, starts it and waits until it answers.
// ctx bounds the start only: the server runs until Close.
func Start(ctx context.Context, o Options) (*Server, error) {
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, errors.New("DynamoDB Local needs Java, which is not on PATH: " + installJava)
	}
	home, err := install(ctx, cmp.Or[io.Writer](o.Log, os.Stderr))
	if err != nil {
		return nil, err
	}
	storage := []string{"-inMemory"}
	if o.Dir != "" {
		dir, err := filepath.Abs(o.Dir)
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err != nil {
			return nil, fmt.Errorf("make the data folder of DynamoDB Local: %w", err)
		}
		storage = []string{"-dbPath", dir}
	}
	port, err := freePort(cmp.Or(o.Port, "0"))
	if err != nil {
		return nil, fmt.Errorf("find a port for DynamoDB Local: %w", err)
	}
	// DynamoDB Local writes a file into its working directory.
	scratch, err := os.MkdirTemp("", "onceward-ddblocal-")
	if err != nil {
		return nil, err
	}
	argv := append([]string{
		java, "-Djava.library.path=" + filepath.Join(home, "DynamoDBLocal_lib"),
		"-jar", filepath.Join(home, jarName), "-disableTelemetry", "-sharedDb", "-port", port,
	}, storage...)

	var output tail
	cmd, stop, err := startTethered(argv, scratch, &output)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start DynamoDB Local: %w", err), os.RemoveAll(scratch))
	}
	s := &Server{URL: "http://127.0.0.1:" + port, stop: sync.OnceFunc(stop), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // It only ever ends by failing or by being stopped.
		_ = os.RemoveAll(scratch)
		close(s.exited)
	}()
	if err := s.awaitReady(ctx); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("start DynamoDB Local: %w\n%s", err, output)
	}
	return s, nil
}

const installJava = "install Java 17 or later (apt install default-jre-headless, or brew install --cask temurin) and try again"

// Close stops the server and waits until it has gone. It may be called more than once.
func (s *Server) Close() error {
	s.stop()
	<-s.exited
	return nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client := dynamodb.NewFromConfig(Config(s.URL), func(o *dynamodb.Options) { o.RetryMaxAttempts = 1 })
	for {
		_, err := client.ListTables(ctx, &dynamodb.ListTablesInput{})
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it exited with the output below; if Java is at fault, " + installJava)
		case <-ctx.Done():
			return fmt.Errorf("%w; last try: %w", ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func freePort(wanted string) (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:"+wanted)
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}

// tail keeps the end of a process's output. Read it only after the process has been waited for.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4096
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(p), nil
}
