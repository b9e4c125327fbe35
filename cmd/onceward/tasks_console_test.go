//go:build unix

package main

import (
	"net/http"
	"syscall"
	"testing"
)

func TestTasksThroughTheConsole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dev, o := startDev(t, "--data", dir), onCall{t: t, where: []string{"--data", dir}}
	for _, id := range []string{"t-1", "t-2", "t-3"} {
		dev.submit(id, largeRefund, "input-required")
	}
	cancel := func(console, token, id string, want int) {
		t.Helper()
		if got := post(t, console+"/api/act", token, `{"verb":"cancel","id":"`+id+`","why":"fraud"}`); got != want {
			t.Errorf("cancel %s at %s: got %d, want %d", id, console, got, want)
		}
	}
	link := dev.await(`console +(http\S+)#token=(\w+)`)
	cancel(link[1], "", "t-1", http.StatusUnauthorized)
	cancel(link[1], link[2], "t-1", http.StatusOK)

	console := startCommand(t, "console", "--data", dir)
	address := console.await(`^(http://127\.0\.0\.1:\d+/console)#token=(\w+)$`)
	cancel(address[1], "", "t-2", http.StatusUnauthorized)
	cancel(address[1], address[2], "t-2", http.StatusOK)
	_ = dev.stop(syscall.SIGTERM)
	cancel(address[1], address[2], "t-3", http.StatusOK)
	for _, id := range []string{"t-1", "t-2", "t-3"} {
		wantLines(t, o.run(0, "", "show", id), `State +canceled`, `cancel by \S+@\S+: fraud`)
	}
	if err := console.stop(syscall.SIGTERM); err != nil {
		t.Errorf("the console's stop is not clean: %v", err)
	}
	run(t, nil, 2, "not a loopback", "console", "--data", dir, "--addr", "no-port")
}
