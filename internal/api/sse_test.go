package api

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnIdleStreamIsKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := httptest.NewRecorder()
		stop := (&eventWriter{w: w}).keepAlive()
		time.Sleep(2*keepAliveEvery + time.Second)
		stop()
		time.Sleep(keepAliveEvery)
		if got := w.Body.String(); got != ": keep-alive\n\n: keep-alive\n\n" || !w.Flushed {
			t.Errorf("got %q, flushed=%t", got, w.Flushed)
		}
	})
}
