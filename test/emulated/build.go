//go:build linux

package emulated

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/onceward/onceward/internal/testkit"
)

// The emulator is installed by version, which keeps its dependencies out of go.mod.
const (
	emulatorPackage = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie"
	emulatorVersion = "v0.0.0-20261030222936-bef5c4ba774d"
)

// The functions' logical IDs.
const (
	Send    = "SendFunction"
	Get     = "GetFunction"
	Worker  = "WorkerFunction"
	Webhook = "WebhookFunction"
)

const functionType = "AWS::Serverless::Function"

// Binaries are the functions of a template, and the emulator.
type Binaries struct {
	template, emulator, dir string
}

// Bootstrap returns the path of a function's binary.
func (b Binaries) Bootstrap(function string) string {
	return filepath.Join(b.dir, function, "bootstrap")
}

// Build compiles the functions of the checkout at root into dir. It calls the make targets that `sam build` calls,
// and changes only their platform, to this machine's. The emulator goes into the user's cache.
func Build(ctx context.Context, root, dir string) (b Binaries, err error) {
	b.template = filepath.Join(root, "template.yaml")
	template, err := testkit.LoadTemplate(b.template, nil)
	if err != nil {
		return b, err
	}
	if b.dir, err = filepath.Abs(dir); err != nil {
		return b, err
	}
	for _, id := range template.IDs(functionType) {
		build := exec.CommandContext(ctx, "make", "-C", root, "build-"+id, "lambda-platform=", "ARTIFACTS_DIR="+filepath.Dir(b.Bootstrap(id)))
		if output, err := build.CombinedOutput(); err != nil {
			return b, fmt.Errorf("build %s: %w\n%s", id, err, output)
		}
	}
	b.emulator, err = installEmulator(ctx)
	return b, err
}

// installEmulator renames the binary into place, so one that exists is whole.
func installEmulator(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache folder for the Lambda emulator: %w", err)
	}
	cache = filepath.Join(cache, "onceward")
	path := filepath.Join(cache, "aws-lambda-rie-"+emulatorVersion)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(cache, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	install := exec.CommandContext(ctx, "go", "install", emulatorPackage+"@"+emulatorVersion)
	install.Env = append(os.Environ(), "GOBIN="+work, "CGO_ENABLED=0")
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the Lambda emulator: %w\n%s", err, output)
	}
	return path, os.Rename(filepath.Join(work, "aws-lambda-rie"), path)
}
