//go:build linux

// Command soak sends tasks through the compiled functions while it kills and freezes them and restarts their
// database. It fails if a guarantee breaks, or if a kind of fault never struck. Run it from the checkout's root.
//
// The lease and the sweep keep a deployment's minute each, so even a small soak takes some minutes.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/task"
	"github.com/onceward/onceward/internal/testkit"
	"github.com/onceward/onceward/test/emulated"
	"github.com/onceward/onceward/test/emulated/witness"
)

const callerName = "soak"

// soak is one run.
type soak struct {
	orders   []order
	dir      string
	database *ddblocal.Server
	stack    *emulated.Stack
	admin    operator.Admin
	caller   witness.Caller
	payments *witness.Payments
	receiver *witness.Receiver

	struck   struck
	aimed    sync.Map // the orders that have had their one aimed fault
	frozen   sync.Map // instances
	striking sync.WaitGroup
}

func main() {
	tasks := flag.Int("tasks", 10_000, "how many tasks to send")
	flag.Parse()
	if *tasks < fewestTasks || flag.NArg() > 0 {
		log.Fatalf("Give only -tasks, with %d or more, so that every fault has a task to strike.", fewestTasks)
	}
	dir, err := os.MkdirTemp("", "onceward-soak-")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = (&soak{orders: newOrders(*tasks), dir: dir}).run(ctx)
	if stop(); err != nil {
		log.Fatalf("The soak failed. Its database and log are in %s.\n%v", dir, err)
	}
	_ = os.RemoveAll(dir)
	fmt.Println("The soak passed.")
}

func (s *soak) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	log.Print("building the functions")
	binaries, err := emulated.Build(ctx, ".", s.dir)
	if err != nil {
		return err
	}
	logFile, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	if err := s.startDatabase(ctx, ""); err != nil {
		return err
	}
	defer func() { _ = s.database.Close() }()

	s.payments = &witness.Payments{
		Before: s.beforePayment,
		After:  func(order string) { s.afterPayment(ctx, order) },
	}
	certificate := filepath.Join(s.dir, "payments.pem")
	payments, err := s.payments.Start(certificate)
	if err != nil {
		return err
	}
	defer payments.Close()
	s.stack, err = emulated.Start(ctx, emulated.Config{
		Binaries: binaries, DynamoDB: s.database.URL, Table: "soak", Certificates: certificate,
		// A frozen instance keeps its slot, so there must be more slots than freezes at once.
		Parameters: testkit.Parameters{"PaymentsUrl": payments.URL, "WebhookAllowList": "127.0.0.1", "WorkerConcurrency": "32", "WebhookConcurrency": "16"},
		Log:        slog.New(slog.NewJSONHandler(logFile, nil)),
		Output: func(line []byte) {
			if bytes.Contains(line, []byte(`"run fenced"`)) {
				s.struck.fenced.Add(1)
			}
			fmt.Fprintf(logFile, "%s\n", line)
		},
	})
	if err != nil {
		return err
	}
	defer s.stack.Close()
	s.admin = operator.Direct{Store: &store.Store{Registry: s.stack.Table.Registry, Policy: task.DefaultPolicy()}}

	key, secret, err := s.stack.Enroll(ctx, callerName)
	if err != nil {
		return err
	}
	if s.receiver, err = witness.NewReceiver(secret); err != nil {
		return err
	}
	s.receiver.After = func(order string, seq int64) { s.afterEvent(ctx, order, seq) }
	receiver := httptest.NewServer(s.receiver)
	defer receiver.Close()
	s.caller = witness.Caller{URL: s.stack.URL, APIKey: key, Webhook: receiver.URL, Client: &http.Client{
		Timeout: 15 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 2 * senders},
	}}

	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { s.operate(ctx) })
	background.Go(func() { s.reportProgress(ctx) })
	return s.play(ctx)
}

func (s *soak) play(ctx context.Context) error {
	start := time.Now()
	if err := s.sendAll(ctx); err != nil {
		return err
	}
	sending := time.Since(start)
	s.awaitEnds(ctx)
	// A zombie has not done its worst until it has been thawed and has returned.
	s.striking.Wait()
	v := &verdict{}
	if err := s.audit(ctx, v); err != nil {
		return err
	}
	fmt.Printf("%d tasks, half of them guarded, each sent three times: %s to send (%.1f tasks a second), %s in all\n",
		len(s.orders), sending.Round(time.Second), float64(len(s.orders))/sending.Seconds(), time.Since(start).Round(time.Second))
	return errors.Join(judge(os.Stdout, v.figures(s.receiver.Refused()), s.faultFigures(v)), errors.Join(v.examples...))
}

func (s *soak) startDatabase(ctx context.Context, port string) error {
	database, err := ddblocal.Start(ctx, ddblocal.Options{Dir: filepath.Join(s.dir, "database"), Port: port})
	if err == nil {
		s.database = database
	}
	return err
}

func (s *soak) reportProgress(ctx context.Context) {
	for store.Sleep(ctx, 20*time.Second) == nil {
		acknowledged := 0
		for i := range s.orders {
			acknowledged += min(1, int(s.orders[i].acknowledged.Load()))
		}
		log.Printf("%d acknowledged, %d completed, %d wake-ups waiting", acknowledged, s.completed(), s.stack.Backlog())
	}
}
