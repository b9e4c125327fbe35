//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/operator"
)

func TestAStoppedDevRecordsThePaymentsInFlight(t *testing.T) {
	const payments = 20
	for name, c := range map[string]struct {
		flags []string
		stop  func(*server)
	}{
		"SIGTERM": {stop: func(s *server) {
			_ = s.cmd.Process.Signal(syscall.SIGTERM)
			s.await(`waiting up to 30s for the steps in flight of 20 task`)
		}},
		"Ctrl-C, with DynamoDB Local": {flags: []string{"--dynamodb", "local"}, stop: func(s *server) {
			_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGINT)
			s.await(`waiting up to 30s`)
		}},
		"Ctrl-C, which ends the reader of its output": {stop: func(s *server) {
			_ = s.out.Close()
			_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGINT)
		}},
		"a wrapper that signals it and then its group": {stop: func(s *server) {
			_ = s.cmd.Process.Signal(syscall.SIGTERM)
			s.await(`stopping`)
			time.Sleep(50 * time.Millisecond) // or the two may be taken as one, whatever dev does
			_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGTERM)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			inFlight, stopped := make(chan struct{}), make(chan struct{})
			bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if requests.Add(1) == payments {
					close(inFlight)
				}
				select {
				case <-stopped:
					time.Sleep(2 * time.Second)
					fmt.Fprint(w, `{"id":"re_1"}`)
				case <-r.Context().Done():
				}
			}))
			t.Cleanup(bank.Close)
			dir := t.TempDir()
			flags := append(c.flags, "--data", dir, "--payments", bank.URL)
			cmd := command(t, nil, append([]string{"dev", "--addr", "127.0.0.1:0"}, flags...)...)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			dev := start(t, cmd)
			dev.url = dev.await(`listening on (\S+)`)[1]
			for i := range payments {
				post(t, dev.url, "", refundRequest(fmt.Sprint("t-", i), guardedRefund, ""))
			}
			select {
			case <-inFlight:
			case <-time.After(patience):
				t.Fatalf("only %d payments were sent", requests.Load())
			}
			c.stop(dev)
			close(stopped)
			if err := dev.stop(syscall.Signal(0)); err != nil {
				t.Fatalf("dev ended with %v", err)
			}

			// A guarded payment that was not recorded would park its task.
			startDev(t, flags...)
			o := onCall{t: t, where: []string{"--data", dir}}
			for len(askJSON[[]operator.Summary](o, "list", "--state", "completed")) < payments {
				if parked := askJSON[[]operator.Summary](o, "list", "--parked"); len(parked) > 0 {
					t.Fatalf("%d tasks are parked", len(parked))
				}
				time.Sleep(100 * time.Millisecond)
			}
			if got := requests.Load(); got != payments {
				t.Errorf("the bank got %d requests", got)
			}
		})
	}
}
