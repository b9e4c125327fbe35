//go:build unix

package ddblocal

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/onceward/onceward/internal/store/ddb"
)

const parentEnv = "DDBLOCAL_TEST_PARENT_OF"

func TestDiesWithItsParentAndKeepsItsData(t *testing.T) {
	if dir := os.Getenv(parentEnv); dir != "" {
		server, err := Start(t.Context(), Options{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(server.URL)
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = server.Close()
		return
	}

	data, workDir, tempDir := filepath.Join(t.TempDir(), "new folder"), t.TempDir(), t.TempDir()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	parent := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	parent.Dir, parent.Env = workDir, append(os.Environ(), parentEnv+"="+data, "TMPDIR="+tempDir)
	if _, err := parent.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stdout, err := parent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stdout)
	url, _ := lines.ReadString('\n')
	if url = strings.TrimSpace(url); !strings.HasPrefix(url, "http://") {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("the parent started no server: %s\n%s", url, rest)
	}
	if _, err := dynamodb.NewFromConfig(Config(url)).CreateTable(t.Context(), ddb.TaskTable("kept")); err != nil {
		t.Fatal(err)
	}

	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait()
	// Nothing can signal the end of a process that is no longer anyone's child.
	for deadline := time.Now().Add(time.Minute); listens(url) || litter(workDir, tempDir) != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("after kill -9: listening %v, files left %v", listens(url), litter(workDir, tempDir))
		}
	}

	server, err := Start(t.Context(), Options{Dir: data})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	tables, err := dynamodb.NewFromConfig(Config(server.URL)).ListTables(t.Context(), &dynamodb.ListTablesInput{})
	if err != nil || len(tables.TableNames) != 1 {
		t.Fatalf("after a restart: %+v, %v; want the one table", tables, err)
	}
	if err := server.Close(); err != nil || listens(server.URL) {
		t.Errorf("after Close: error %v, listening %v", err, listens(server.URL))
	}
}

func listens(url string) bool {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func litter(dirs ...string) (names []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			names = append(names, e.Name())
		}
	}
	return names
}

func TestFailedStartSaysWhatToDo(t *testing.T) {
	for name, c := range map[string]struct {
		tools  map[string]string // shell scripts, the only programs on PATH
		cached bool
		want   string
	}{
		"no Java":     {want: "install Java"},
		"no npm":      {tools: map[string]string{"java": ""}, want: "install Node.js"},
		"npm fails":   {tools: map[string]string{"java": "", "npm": "echo no route >&2; exit 1"}, want: "no route"},
		"other bytes": {tools: map[string]string{"java": "", "npm": "echo x > amplify-dynamodb-simulator-2.9.30.tgz"}, want: "not the pinned"},
		"Java fails":  {tools: map[string]string{"java": "echo class file too new; exit 1"}, cached: true, want: "class file too new"},
	} {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			for tool, script := range c.tools {
				if err := os.WriteFile(filepath.Join(bin, tool), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			t.Setenv("PATH", bin)
			t.Setenv("HOME", t.TempDir())
			t.Setenv("XDG_CACHE_HOME", "")
			cache, err := os.UserCacheDir()
			if err != nil {
				t.Fatal(err)
			}
			home := filepath.Join(cache, "onceward", "dynamodb-local-"+version)
			if c.cached {
				if err := os.MkdirAll(filepath.Join(home, jarName), 0o755); err != nil {
					t.Fatal(err)
				}
			}

			var log bytes.Buffer
			if _, err := Start(t.Context(), Options{Log: &log}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
			if _, fetches := c.tools["npm"]; strings.Contains(log.String(), "Amazon's licence") != fetches {
				t.Errorf("fetching is %v, but the log has %q", fetches, &log)
			}
			if installed(home) != c.cached {
				t.Error("a failed start changed the cache")
			}
		})
	}
}
