package bench

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/test/emulated"
)

// BenchmarkColdStart times the first invocation of a new emulator, which starts the function's process. Send and get
// read their caller's API key and the table's settings as well, so each makes three requests where the Go baseline makes one.
func BenchmarkColdStart(b *testing.B) {
	const warmUp, rounds = 5, 60
	d := deployFunctions(b)
	minimal, node := d.send, d.send
	minimal.Bootstrap = buildMinimal(b)
	var nodeVersion string
	node.Bootstrap, nodeVersion = bundlePowertools(b)

	text := strings.Repeat("x", 200)
	cold := func(f emulated.Function, event []byte) ([]byte, time.Duration) {
		instance := launchFunction(b, f)
		defer instance.Close()
		start := time.Now()
		reply, err := instance.Invoke(b.Context(), event)
		took := time.Since(start)
		if err != nil {
			b.Fatal(err)
		}
		return reply, took
	}
	ours := func(f emulated.Function, event func(key string) []byte) trial {
		return func(round int) time.Duration {
			reply, took := cold(f, event(strconv.Itoa(round)))
			if body := submittedTask(b, reply); !strings.Contains(body, text) || strings.Contains(body, `"replayed":true`) {
				b.Fatalf("%s answered %s", f.ID, body)
			}
			return took
		}
	}
	// Without a text, a baseline can answer only from the table.
	theirs := func(f emulated.Function, sent string) trial {
		return func(round int) time.Duration {
			reply, took := cold(f, fmt.Appendf(nil, `{"Key":"%d","Text":%q}`, round, sent))
			if string(reply) != strconv.Quote(text) {
				b.Fatalf("%s answered %s", f.Bootstrap, reply)
			}
			return took
		}
	}
	send := func(key string) []byte { return d.sendEvent(b, key, `"parts":[{"text":"`+text+`"}]`) }
	get := func(key string) []byte { return d.event(b, http.MethodGet, "/tasks/"+task.IDForMessage(key), "") }
	compare := func(measure, call, nodeCall string, took []time.Duration) {
		report(b, row{measure: measure, value: millis(took[0]), against: "minimal Go function, " + call, baseline: millis(took[1]), target: atMost(1.5)})
		report(b, row{measure: measure, value: millis(took[0]), against: "Node " + nodeVersion + " with Powertools, " + nodeCall, baseline: millis(took[2]), target: atMost(0.2)})
	}
	compare("cold start of send", "one put", "new call", interleave(warmUp, rounds, ours(d.send, send), theirs(minimal, text), theirs(node, text)))
	compare("cold start of get", "one get", "repeated call", interleave(warmUp, rounds, ours(d.get, get), theirs(minimal, ""), theirs(node, "")))
}

// buildMinimal compiles the Go baseline by the Makefile's own recipe for a function.
func buildMinimal(b *testing.B) string {
	dir := b.TempDir()
	runTool(b, checkout, "make", "--eval", "minimal: ; $(go-build) ./test/bench/baseline/minimal", "minimal", "lambda-platform=", "ARTIFACTS_DIR="+dir)
	return filepath.Join(dir, "bootstrap")
}

// bundlePowertools bundles the Node baseline as Powertools' own example does: one minified ES module, shaken, with
// the SDK inside.
func bundlePowertools(b *testing.B) (bootstrap, nodeVersion string) {
	node, err := exec.LookPath("node")
	if err != nil {
		b.Fatal("The Node baseline needs Node.js 20 or later, and npm: ", err)
	}
	source := filepath.Join("baseline", "powertools")
	modules := installPackages(b, filepath.Join(source, "package.json"))
	bootstrap = filepath.Join(b.TempDir(), "function.mjs")
	b.Setenv("NODE_PATH", modules)
	runTool(b, source, filepath.Join(modules, ".bin", "esbuild"), "function.mjs", "--outfile="+bootstrap,
		"--bundle", "--minify", "--tree-shaking=true", "--format=esm", "--platform=node", "--main-fields=module,main",
		"--banner:js=#!"+node+"\nimport { createRequire } from 'node:module'; const require = createRequire(import.meta.url);")
	if err := os.Chmod(bootstrap, 0o755); err != nil {
		b.Fatal(err)
	}
	return bootstrap, runTool(b, source, node, "--print", "process.versions.node")
}

// installPackages returns a manifest's node_modules in the user's cache. It is renamed into place, so one that
// exists is whole.
func installPackages(b *testing.B, manifest string) string {
	check := func(err error) {
		if err != nil {
			b.Fatal("install the Node baseline's packages: ", err)
		}
	}
	pinned, err := os.ReadFile(manifest)
	check(err)
	cache, err := os.UserCacheDir()
	check(err)
	cache = filepath.Join(cache, "onceward")
	dir := filepath.Join(cache, fmt.Sprintf("powertools-%.6x", sha256.Sum256(pinned)))
	if _, err := os.Stat(dir); err != nil {
		work, err := os.MkdirTemp(cache, "partial-")
		check(err)
		defer os.RemoveAll(work)
		check(os.WriteFile(filepath.Join(work, "package.json"), pinned, 0o644))
		runTool(b, work, "npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund")
		check(os.Rename(work, dir))
	}
	return filepath.Join(dir, "node_modules")
}

func runTool(b *testing.B, dir, name string, args ...string) string {
	cmd := exec.CommandContext(b.Context(), name, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}
