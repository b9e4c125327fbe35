package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/onceward/onceward/internal/api"
	"github.com/onceward/onceward/internal/webhook"
)

// secretFile is where, under --data, dev keeps the embedded registry's signing secret.
const secretFile = "webhook-secret"

// generatedSecret lives with the tasks, so that a restart and every dev on one table sign alike.
func generatedSecret(ctx context.Context, f *devFlags, table *devTable) (string, error) {
	if table.client != nil {
		ring, _, err := webhook.Vault{Client: table.client, Table: f.table}.Ring(ctx, api.LocalCaller)
		return ring.Secret, err
	}
	path := filepath.Join(f.data, secretFile)
	text, err := os.ReadFile(filepath.Clean(path))
	// An empty file is what a crash leaves between making it and writing.
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(text) == 0) {
		text = []byte(webhook.NewSecret() + "\n")
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("keep the signing secret: %w", err)
	}
	secret := strings.TrimSpace(string(text))
	if err := webhook.CheckSecret(secret); err != nil {
		return "", fmt.Errorf("%s: %w; delete the file to get a new one", path, err)
	}
	return secret, nil
}

var deliveryColours = map[string]colour{webhook.LogDelivered: green, webhook.LogFailed: yellow, webhook.LogGivenUp: red}

// describeDelivery reads as: t-1 #2 to default  delivery failed: HTTP 503.
func describeDelivery(r slog.Record) string {
	lead, rest := "", ""
	for a := range r.Attrs {
		switch value := a.Value.Resolve().String(); {
		case a.Key == "caller" && value == api.LocalCaller, a.Key == "fence":
		case a.Key == "task":
			lead += word(value)
		case a.Key == "seq":
			lead += " #" + value
		case a.Key == "subscription":
			lead += " to " + word(value)
		case a.Key == "error":
			rest = ": " + value + rest
		default:
			rest += formatAttr("", a)
		}
	}
	return lead + "  " + r.Message + rest
}
