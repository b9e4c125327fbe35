//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testkit/storetest"
)

const patience = 3 * time.Minute

// asCommand makes the test binary the command, so that tests drive a real process without linking another.
const asCommand = "ONCEWARD_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asShop) != "" {
		shopMain()
	}
	if os.Getenv(asCommand) != "" {
		main()
	}
	storetest.Main(m)
}

// command runs in a directory of its own, and sees none of the user's AWS settings.
func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir = t.TempDir()
	for _, v := range os.Environ() {
		if !strings.HasPrefix(v, "AWS_") {
			cmd.Env = append(cmd.Env, v)
		}
	}
	none := filepath.Join(cmd.Dir, "none")
	cmd.Env = append(cmd.Env, asCommand+"=1", "GORACE=atexit_sleep_ms=0", "AWS_CONFIG_FILE="+none, "AWS_SHARED_CREDENTIALS_FILE="+none,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=operator", "AWS_SECRET_ACCESS_KEY=dummy")
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// run returns the command's standard output, after checking its exit code and that it said something.
func run(t *testing.T, env []string, code int, says string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	all := stdout.String() + stderr.String()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(all, says) || strings.Contains(all, "hush") {
		t.Errorf("%q: want exit %d, %q and no secret; got %v:\n%s", args, code, says, err, all)
	}
	return stdout.String()
}

// server is a running dev or listen.
type server struct {
	t     *testing.T
	cmd   *exec.Cmd
	out   io.Closer
	lines chan string
	seen  []string
	url   string
}

func startDev(t *testing.T, args ...string) *server {
	t.Helper()
	s := startCommand(t, append([]string{"dev", "--addr", "127.0.0.1:0"}, args...)...)
	s.url = s.await(`listening on (\S+)`)[1]
	return s
}

func startCommand(t *testing.T, args ...string) *server {
	t.Helper()
	return start(t, command(t, nil, args...))
}

func start(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	s := &server{t: t, cmd: cmd, lines: make(chan string, 10_000)}
	out, err := s.cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	s.out, s.cmd.Stderr = out, s.cmd.Stdout
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(s.lines)
		for scanner := bufio.NewScanner(out); scanner.Scan(); {
			s.lines <- scanner.Text()
		}
	}()
	t.Cleanup(func() { _ = s.stop(syscall.SIGKILL) })
	return s
}

// await returns the submatches of the first line, printed already or yet to come, that matches.
func (s *server) await(pattern string) []string {
	s.t.Helper()
	re := regexp.MustCompile(pattern)
	for i := 0; ; i++ {
		if i == len(s.seen) {
			line, open := <-s.lines
			if !open {
				s.t.Fatalf("it ended without printing %s:\n%s", pattern, strings.Join(s.seen, "\n"))
			}
			s.seen = append(s.seen, line)
		}
		if match := re.FindStringSubmatch(s.seen[i]); match != nil {
			return match
		}
	}
}

func (s *server) stop(signal os.Signal) error {
	_ = s.cmd.Process.Signal(signal)
	for line := range s.lines {
		s.seen = append(s.seen, line)
	}
	return s.cmd.Wait()
}

// send posts tasks/send, and checks that the status and body hold want.
func (s *server) send(id, text, want string, header ...string) {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url, strings.NewReader(fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"tasks/send","params":{"id":"%s","message":{"role":"user","parts":[{"type":"text","text":"%s"}]}}}`, id, text)))
	if err != nil {
		s.t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Host = r.Header.Get("Host")
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if got := reply.Status + " " + string(body); err != nil || !strings.Contains(got, want) {
		s.t.Fatalf("send %s %q: want %s, got %s (%v)", id, header, want, got, err)
	}
}

func TestHelpAndVersion(t *testing.T) {
	run(t, nil, 0, "Examples:")
	run(t, nil, 0, "onceward version ", "--version")
	run(t, nil, 0, "--payments URL", "dev", "--help")
	run(t, nil, 2, `did you mean "dev"`, "dve")
	run(t, nil, 2, `did you mean "list"`, "keys", "lst")
}
