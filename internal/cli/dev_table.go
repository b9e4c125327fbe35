package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/gofrs/flock"

	"github.com/onceward/onceward/internal/dev"
	"github.com/onceward/onceward/internal/dev/ddblocal"
)

// What dev keeps under --data.
const (
	lockFile     = "dev.lock"
	registryFile = "registry.db"
	dynamoDBDir  = "dynamodb"
)

// devTable is the table that dev serves, with whatever dev holds or runs for its sake.
type devTable struct {
	*dev.Table
	// where describes it for the banner.
	where string
	// client and its url are unset on the embedded registry.
	client *dynamodb.Client
	url    string
	held   []io.Closer
}

func openDevTable(ctx context.Context, f *devFlags, notices io.Writer) (*devTable, error) {
	t := &devTable{}
	if err := t.open(ctx, f, notices); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	t.held = append(t.held, t.Table)
	return t, nil
}

func (t *devTable) open(ctx context.Context, f *devFlags, notices io.Writer) (err error) {
	url := f.dynamodb
	if f.ownsData() {
		lock, err := lockData(ctx, f.data)
		if err != nil {
			return err
		}
		t.held = append(t.held, lock)
	}
	switch url {
	case "":
		t.where = "embedded, in " + word(f.data)
		t.Table, err = dev.OpenEmbedded(filepath.Join(f.data, registryFile))
		return err
	case startLocal:
		fmt.Fprintln(notices, "Starting DynamoDB Local. It listens on every interface and checks no credentials.")
		server, err := ddblocal.Start(ctx, ddblocal.Options{Dir: filepath.Join(f.data, dynamoDBDir), Log: notices})
		if err != nil {
			return err
		}
		t.held, url = append(t.held, server), server.URL
	}
	t.where = fmt.Sprintf("table %s of DynamoDB at %s", f.table, word(url))
	t.client, t.url = dynamodb.NewFromConfig(ddblocal.Config(url)), url
	t.Table, err = dev.OpenDynamoDB(ctx, url, f.table)
	return err
}

func (t *devTable) Close() (err error) {
	for _, c := range slices.Backward(t.held) {
		err = errors.Join(err, c.Close())
	}
	return err
}

// lockData keeps a second dev out of dir. The system drops the lock however its holder ends, and the
// wait lets one that is just exiting do so.
func lockData(ctx context.Context, dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data directory: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(dir, lockFile))
	_, err := lock.TryLockContext(ctx, 50*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the data directory %s is in use by another dev: stop that one, or pass another --data", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	return lock, dropAddress(dir, lock)
}
