// Command with runs a command with the tests' tools and one shared DynamoDB Local, so that each package's tests
// need not start their own. It starts none if ONCEWARD_TEST_DYNAMODB already names one.
package main

import (
	"context"
	"log"
	"os"

	"github.com/onceward/onceward/test/tools"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: with COMMAND [ARGUMENT...]")
	}
	tools.Main(func(ctx context.Context) error { return tools.Command(ctx, os.Args[1], os.Args[2:]...).Run() })
}
