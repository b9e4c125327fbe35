package bench

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const temporalPackage = "temporalio-cli=1.7.0"

// installTemporal returns the path of Temporal's command, which it installs into the user's cache once.
func installTemporal(b *testing.B) string {
	cache, err := os.UserCacheDir()
	must(b, err)
	prefix := filepath.Join(cache, "onceward", "temporal")
	program := filepath.Join(prefix, "bin", "temporal")
	if _, err := os.Stat(program); err != nil {
		install := exec.CommandContext(b.Context(), "micromamba", "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", temporalPackage)
		if out, err := install.CombinedOutput(); err != nil {
			b.Fatalf("This benchmark needs micromamba, to install conda-forge's %s, or Temporal's command at %s.\n%v\n%s", temporalPackage, program, err, out)
		}
	}
	return program
}

// temporalSettings lift the limits that would make the dev server refuse or delay requests.
var temporalSettings = []string{
	"frontend.rps=1000000", "frontend.namespaceRPS=1000000", "frontend.namespaceCount=100000",
	"history.rps=1000000", "matching.rps=1000000",
	"frontend.persistenceMaxQPS=1000000", "history.persistenceMaxQPS=1000000", "matching.persistenceMaxQPS=1000000",
	"system.enableEagerWorkflowStart=true", "system.enableActivityEagerExecution=true",
	// One partition spares a single worker the forwarding between four.
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
	// By default the server reports its version to its makers.
	"frontend.enableServerVersionCheck=false",
}

// startTemporal starts a dev server on disk and returns its address.
func startTemporal(b *testing.B) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	must(b, free.Close())
	address := free.Addr().(*net.TCPAddr)
	args := []string{
		"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--log-level", "never",
		"--disable-config-env", "--disable-config-file", "--db-filename", filepath.Join(b.TempDir(), "temporal.db"),
		// As durable as the default rollback journal, with fewer syncs.
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL",
	}
	for _, setting := range temporalSettings {
		args = append(args, "--dynamic-config-value", setting)
	}
	server := exec.CommandContext(b.Context(), installTemporal(b), args...)
	server.Env, server.Stderr = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1"), os.Stderr
	printed, err := server.StdoutPipe()
	must(b, err)
	must(b, server.Start())
	b.Cleanup(func() { _ = server.Wait() })
	// It prints nothing until it is ready.
	if _, err := bufio.NewReader(printed).ReadString('\n'); err != nil {
		b.Fatalf("Temporal's dev server did not start: %v", err)
	}
	return address.String()
}

// driveTemporal starts the worker and callers of ./temporal, and returns what has them complete workflows.
func driveTemporal(b *testing.B) func(kind string, callers int, span time.Duration) (tasks int) {
	program := filepath.Join(b.TempDir(), "driver")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-C", "temporal", "-o", program, ".").CombinedOutput(); err != nil {
		b.Fatalf("build the driver: %v\n%s", err, out)
	}
	driver := exec.CommandContext(b.Context(), program, startTemporal(b))
	driver.Stderr = os.Stderr
	orders, err := driver.StdinPipe()
	must(b, err)
	answers, err := driver.StdoutPipe()
	must(b, err)
	must(b, driver.Start())
	b.Cleanup(func() { _ = driver.Wait() })
	return func(kind string, callers int, span time.Duration) (tasks int) {
		_, err := fmt.Fprintln(orders, kind, callers, span.Milliseconds())
		must(b, err)
		var steps int
		if _, err := fmt.Fscanln(answers, &tasks, &steps); err != nil || steps != 3*tasks {
			b.Fatalf("%d workflows ran %d activities: %v", tasks, steps, err)
		}
		return tasks
	}
}

// BenchmarkThroughput has each caller start a task, wait for its result, and start the next.
func BenchmarkThroughput(b *testing.B) {
	const callers, span = 32, 3 * time.Second
	dev, temporal := startDev(b, threeEffects), driveTemporal(b)
	perTask := func(complete func() (tasks int)) trial {
		return func(int) time.Duration {
			// Temporal goes on working after its last reply, which must not count against the next trial.
			defer time.Sleep(time.Second / 2)
			start := time.Now()
			tasks := complete()
			return time.Since(start) / time.Duration(tasks)
		}
	}
	ours := func() (tasks int) {
		group, ctx := errgroup.WithContext(b.Context())
		group.SetLimit(callers)
		for end := time.Now().Add(span); time.Now().Before(end) && ctx.Err() == nil; tasks++ {
			group.Go(func() error { return dev.complete(ctx) })
		}
		must(b, group.Wait())
		return tasks
	}
	took := interleave(1, 3, perTask(ours),
		perTask(func() int { return temporal("local", callers, span) }),
		perTask(func() int { return temporal("ordinary", callers, span) }))

	rate := func(d time.Duration) figure { return figure{1 / d.Seconds(), "a second"} }
	for i, kind := range []string{"local", "ordinary"} {
		r := row{
			measure: "completed three-step tasks, `dev` on its embedded registry", value: rate(took[0]),
			against: "Temporal's dev server with " + kind + " activities", baseline: rate(took[1+i]),
		}
		if took[1+i] == min(took[1], took[2]) {
			r.target = atLeast(5)
		}
		report(b, r)
	}
}
