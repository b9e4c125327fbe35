package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestDemoExistsOnlyWhereSuppliedAndItsErrorIsAFailure(t *testing.T) {
	var out strings.Builder
	if code := Run(t.Context(), App{}, []string{"demo"}, &out, &out); code != exitUsage || !strings.Contains(out.String(), "unknown command") {
		t.Errorf("exit %d: %s", code, &out)
	}
	demo := func(context.Context, io.Writer) error { return errors.New("payments made: 2, want 1") }
	if code := Run(t.Context(), App{Demo: demo}, []string{"demo"}, &out, &out); code != exitFailure || !strings.Contains(out.String(), "payments made: 2") {
		t.Errorf("exit %d: %s", code, &out)
	}
}
