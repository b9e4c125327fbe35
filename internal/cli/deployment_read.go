package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go/middleware"

	"github.com/onceward/onceward/internal/dev/ddblocal"
	"github.com/onceward/onceward/internal/operator"
	"github.com/onceward/onceward/internal/store"
	"github.com/onceward/onceward/internal/store/embedded"
	"github.com/onceward/onceward/pkg/ddbregistry"
)

// read gives work the deployment's tasks in this process, where no dev stands between, and in a form through which
// they cannot be changed. The client is nil on the embedded registry.
func (d deployment) read(ctx context.Context, work func(operator.Direct, *dynamodb.Client) error) error {
	if d.data == "" {
		return readTable(d.settings, d.target, work)
	}
	s, err := dataSettings(d.data)
	if err != nil {
		return err
	}
	address, err := runningDev(ctx, d.data)
	switch {
	case err != nil:
		return err
	case s.Table != "" && address.URL == "":
		return errDynamoDBStopped(d.data, s.Table)
	case s.Table != "" && address.DynamoDB == "":
		return fmt.Errorf("the dev on %s has not said where its DynamoDB Local is: pass --dynamodb with the URL that it printed, and --table %s", d.data, s.Table)
	case s.Table != "":
		return readTable(s, target{client: dynamodb.NewFromConfig(ddblocal.Config(address.DynamoDB)), table: s.Table}, work)
	}

	// The file allows one process, and opening it writes to it. So the tasks are read from a copy.
	dir, err := os.MkdirTemp("", "onceward-copy-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, registryFile)
	if err := copyRegistry(ctx, d.data, address, path); err != nil {
		return fmt.Errorf("copy the tasks in %s: %w", d.data, err)
	}
	file, err := embedded.Open(path, embedded.Options{NoSync: true})
	if err != nil {
		return fmt.Errorf("read a copy of the tasks in %s: %w", d.data, err)
	}
	return errors.Join(work(s.admin(file), nil), file.Close())
}

func readTable(s settings, t target, work func(operator.Direct, *dynamodb.Client) error) error {
	client := dynamodb.New(t.client.Options(), func(o *dynamodb.Options) {
		o.APIOptions = append(slices.Clip(o.APIOptions), refuseWrites)
	})
	return t.explain(work(s.admin(store.RegistryOf(ddbregistry.New(client, t.table))), client))
}

var readOperations = []string{"GetItem", "BatchGetItem", "TransactGetItems", "Query", "Scan", "DescribeTable", "ListTables"}

// refuseWrites fails every operation but a read, before anything is sent.
func refuseWrites(stack *middleware.Stack) error {
	if slices.Contains(readOperations, stack.ID()) {
		return nil
	}
	return fmt.Errorf("%s was not sent, because tasks check only reads: have NewAgent skip its setup when Dev.Check is set", stack.ID())
}

// runningDev returns the address of the dev that runs on dir. It is zero if none does.
func runningDev(ctx context.Context, dir string) (adminAddress, error) {
	ctx, cancel := context.WithTimeout(ctx, dataWait)
	defer cancel()
	lock, address, err := lockOrFindDev(ctx, dir)
	if lock != nil {
		err = lock.Close()
	}
	return address, err
}

// copyRegistry asks a running dev for the copy, since only it can make one however busy it is. If there is none, or it
// gives none, the file itself is copied between two writes.
func copyRegistry(ctx context.Context, dir string, dev adminAddress, path string) error {
	ctx, cancel := context.WithTimeout(ctx, dataWait)
	defer cancel()
	if dev.URL != "" && fillFile(path, func(w io.Writer) error { return fetchCopy(ctx, dev, w) }) == nil {
		return nil
	}
	for {
		err := fillFile(path, func(w io.Writer) error {
			file, err := os.Open(filepath.Clean(filepath.Join(dir, registryFile)))
			if err != nil {
				return err
			}
			defer file.Close()
			return embedded.CopyFile(w, file)
		})
		if !errors.Is(err, embedded.ErrMoved) {
			return err
		}
		if store.Sleep(ctx, 10*time.Millisecond) != nil {
			return fmt.Errorf("%w: stop dev, and try again", err)
		}
	}
}

func fillFile(path string, fill func(io.Writer) error) error {
	file, err := os.Create(filepath.Clean(path))
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

func fetchCopy(ctx context.Context, dev adminAddress, w io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, dev.URL+copyPath, nil)
	if err != nil {
		return err
	}
	resp, err := dev.client().Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("dev answered %s", resp.Status)
	}
	_, err = io.Copy(w, resp.Body)
	return err
}
