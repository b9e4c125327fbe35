package main

import (
	"os"
	"testing"

	"github.com/onceward/onceward/internal/testkit/storetest"
)

const printedSecret = `signed with (whsec_\S+)`

func TestDevKeepsItsSecretAcrossRestarts(t *testing.T) {
	data := t.TempDir()
	first := startDev(t, "--data", data)
	secret := first.await(printedSecret)[1]
	if err := first.stop(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if again := startDev(t, "--data", data).await(printedSecret)[1]; again != secret {
		t.Errorf("the secret changed from %s to %s", secret, again)
	}
	run(t, nil, 2, "whsec_ followed by base64", "dev", "--webhook-secret", "whsec_!")
	run(t, nil, 2, "no scheme, port or path", "dev", "--webhook-allow", "a.corp:80")
}

func TestSecrets(t *testing.T) {
	where := []string{"--dynamodb", storetest.Endpoint(t), "--table", storetest.TableName(t)}
	secrets := func(code int, says string, args ...string) string {
		t.Helper()
		return run(t, nil, code, says, append(append([]string{"secrets"}, args...), where...)...)
	}
	secrets(3, "does not exist", "show", "local")
	first := startDev(t, where...).await(printedSecret)[1]
	if shown := secrets(0, "", "show", "local"); shown != first+"\n" {
		t.Errorf("dev signs with %s, and show prints %s", first, shown)
	}
	second := secrets(0, "also signs until", "rotate", "local")
	if shown := secrets(0, "also signs until", "show", "local"); shown != second || second == first+"\n" {
		t.Errorf("rotated %s to %s, and show prints %s", first, second, shown)
	}
	secrets(3, "no secret to rotate", "rotate", "iam:1:root")
	secrets(0, "is new", "show", "iam:1:root")
	secrets(2, "caller's name", "show", "")
}
