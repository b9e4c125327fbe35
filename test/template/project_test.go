package template_test

import (
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/cli"
	"github.com/onceward/onceward/internal/testkit"
)

// command runs the onceward command of a version that has these files, and wants its exit code and part of its output.
func command(t *testing.T, files fs.FS, code int, want string, args ...string) {
	t.Helper()
	var out strings.Builder
	if got := cli.Run(t.Context(), cli.App{Version: "v1.2.3", Files: files}, args, &out, &out); got != code || !strings.Contains(out.String(), want) {
		t.Fatalf("%q: exit %d, want %d and %q:\n%s", args, got, code, want, &out)
	}
}

func enterNewProject(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	command(t, onceward.Files(), 0, "", "init", "billing", "--no-tidy")
	t.Chdir("billing")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// generate returns the template that the project in the working directory gets for these settings.
func generate(t *testing.T, settings string) string {
	t.Helper()
	save(t, "stack.yaml", settings)
	command(t, onceward.Files(), 0, "", "stack", "write")
	return string(must(os.ReadFile("stack.gen.yaml")))
}

// leaves returns the tag and value of everything in a template, by its path.
func leaves(text string) map[string]string {
	found := map[string]string{}
	var walk func(path string, n *yaml.Node)
	walk = func(path string, n *yaml.Node) {
		found[path] = n.ShortTag() + " " + n.Value
		for i, child := range n.Content {
			if n.Kind != yaml.MappingNode {
				walk(fmt.Sprintf("%s/%d", path, i), child)
			} else if i%2 == 1 {
				walk(path+"/"+n.Content[i-1].Value, child)
			}
		}
	}
	var document yaml.Node
	must(0, yaml.Unmarshal([]byte(text), &document))
	walk("", document.Content[0])
	return found
}

func TestANewProjectHasTheRepositorysStack(t *testing.T) {
	want := leaves(readFile(t, "template.yaml"))
	enterNewProject(t)
	got := leaves(generate(t, string(must(os.ReadFile("stack.yaml")))))
	delete(got, "/Parameters/PaymentsUrl/Description")
	delete(want, "/Parameters/PaymentsUrl/Description")
	equal(t, "template", got, want)
}

const everySetting = `
Parameters:
  Ledger: {Type: String, Default: main}
Conditions:
  HasLedger: !Not [!Equals [!Ref Ledger, ""]]
Functions:
  worker:
    Environment: &shared
      LEDGER: !If [HasLedger, !Ref Ledger, none]
      BRANCH: "007"
      NOTE: >-
        café: "a"
          # b
        c
    Permissions:
      - {Effect: Allow, Action: [secretsmanager:GetSecretValue], Resource: [!Ref Secret]}
  send:
    Environment:
      <<: *shared
      NOTE: !Sub ${Ledger}!
Properties:
  WorkerFunction: {MemorySize: 2048}
  AlarmTopic: {DisplayName: billing}
  Table:
    SSESpecification: {SSEEnabled: true}
Resources:
  Secret: {Type: AWS::SecretsManager::Secret}
Outputs:
  SecretArn: {Value: !Ref Secret}
`

func TestAProjectsSettingsReachItsStack(t *testing.T) {
	own := functions(t, load(t, nil))["WorkerFunction"]
	enterNewProject(t)
	generate(t, everySetting)
	template := must(testkit.LoadTemplate("stack.gen.yaml", nil))
	all := functions(t, template)
	worker := all["WorkerFunction"]

	delete(own.Environment, "PAYMENTS_URL")
	own.Environment["LEDGER"], own.Environment["BRANCH"], own.Environment["NOTE"] = "main", "007", "café: \"a\"\n  # b\nc"
	equal(t, "the worker's variables", worker.Environment, own.Environment)
	equal(t, "the worker's grants", worker.Grants, append(own.Grants, testkit.Grant{Action: "secretsmanager:GetSecretValue", Resource: "Secret"}))
	equal(t, "send's variables", all["SendFunction"].Environment["LEDGER"]+" "+all["SendFunction"].Environment["NOTE"], "main main!")
	equal(t, "send reads the secret", all["SendFunction"].Allows("secretsmanager:GetSecretValue", "Secret"), false)
	equal(t, "memory", worker.MemorySize, 2048)
	equal(t, "topic", properties[struct{ DisplayName string }](t, template, "AlarmTopic").DisplayName, "billing")
	equal(t, "encryption", properties[struct{ SSESpecification struct{ SSEEnabled bool } }](t, template, "Table").SSESpecification.SSEEnabled, true)
	equal(t, "output", template.Outputs["SecretArn"], "Secret")
}

// SAM reads YAML 1.1, in which each of these is a number or a boolean unless it is quoted.
func TestVariablesKeepTheirSpelling(t *testing.T) {
	enterNewProject(t)
	got := generate(t, `
Functions:
  worker:
    Environment: {ACCOUNT: 012345670123, VERSION: 1.10, COUNTRY: NO, BRANCH: !If [IsPaused, 007, off], LONG: {Ref: Auth}}
    Permissions: [!If [IsPaused, {Effect: Deny}, !Ref AWS::NoValue], {<<: {Effect: Allow}}]
`)
	for _, want := range []string{`"012345670123"`, `"1.10"`, `"NO"`, `!If ["IsPaused", "007", "off"]`, `{"Ref": "Auth"}`} {
		equal(t, want, strings.Contains(got, ": "+want+"\n"), true)
	}
}

// CloudFormation makes a new, empty table if the logical ID or one of these properties changes.
func TestAStackOfTheFirstReleaseKeepsItsTable(t *testing.T) {
	identity := func(path string) string {
		template := must(testkit.LoadTemplate(path, nil))
		table := properties[struct {
			TableName, KeySchema, AttributeDefinitions, LocalSecondaryIndexes, ImportSourceSpecification json.RawMessage
		}](t, template, "Table")
		resource := template.Resources["Table"]
		return fmt.Sprintln(resource.Type, resource.Condition, resource.DeletionPolicy, resource.UpdateReplacePolicy, string(must(json.Marshal(table))))
	}
	released := identity("testdata/released.yaml")
	equal(t, "the repository's table", identity(templatePath), released)
	enterNewProject(t)
	for _, settings := range []string{string(must(os.ReadFile("stack.yaml"))), everySetting, "", "# nothing\n"} {
		generate(t, settings)
		equal(t, "a project's table", identity("stack.gen.yaml"), released)
	}
}

func TestSettingsAreReadAsEditorsSaveThem(t *testing.T) {
	enterNewProject(t)
	want := generate(t, everySetting)
	windows := strings.ReplaceAll(everySetting, "\n", "\r\n")
	for name, text := range map[string]string{
		"CRLF":             windows,
		"byte-order mark":  "\ufeff" + strings.TrimSpace(windows),
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		"document markers": "---" + everySetting + "---\n",
	} {
		equal(t, name, generate(t, text), want)
	}
}

func TestBadSettingsAreRefusedAndNothingIsWritten(t *testing.T) {
	enterNewProject(t)
	before := generate(t, "")
	for settings, want := range map[string]string{
		"Resources:\n  Table: {Type: AWS::SQS::Queue}":                    "stack.yaml: line 2: Resources.Table is already in the template",
		"Resources: {Auth: {Type: AWS::SQS::Queue}}":                      "Resources.Auth is already",
		"Parameters: {RunQueue: {Type: String}}":                          "Parameters.RunQueue is already",
		"Outputs: {TableName: {Value: other}}":                            "Outputs.TableName is already",
		"Conditions: {IsRestored: !Equals [a, a]}":                        "Conditions.IsRestored is already",
		"Functions: {wroker: {Environment: {A: b}}}":                      `"wroker" is not one of send, get, worker and webhook`,
		"Functions: {worker: {Environment: {ONCEWARD_TABLE: other}}}":     "Environment.ONCEWARD_TABLE is already",
		"Functions: {worker: {Environment: {ONCEWARD_NAMESPACE: other}}}": "Environment.ONCEWARD_NAMESPACE is already",
		"Functions: {worker: {Environment: {A: }}}":                       "Environment.A has no value",
		"Functions: {worker: {Environment: [A=b]}}":                       "the map Environment",
		"Functions: {worker: {Environment: {Variables: {A: b}}}}":         "Environment.Variables is not text",
		"Functions: {worker: {Environment: {A: [b, c]}}}":                 "Environment.A is not text",
		"Functions: {worker: {Permissions: [S3ReadPolicy: {}]}}":          "a permission is an IAM statement",
		"Functions: {worker: {Permissions: {Effect: Allow}}}":             "into a list\n",
		"Functions: [worker]":                                             "into a map\n",
		"Properties: {GetFunction: {PermissionsBoundary: arn}}":           "the function's role, GetRole",
		"Functions: {worker: {Policies: []}}":                             "field Policies not found\n",
		"Functions: {worker: {Permissions: [AmazonS3FullAccess]}}":        "a permission is an IAM statement",
		"Properties: {Table: {TableName: tasks}}":                         "Table.TableName could replace the table",
		"Properties: {RunQueue: {FifoQueue: true}}":                       "would replace the queue",
		"Properties: {Table: {KeySchema: []}}":                            "Table.KeySchema could replace the table",
		"Properties: {Table: {LocalSecondaryIndexes: []}}":                "Table.LocalSecondaryIndexes could replace the table",
		"Properties: {Tabel: {Tags: []}}":                                 `no resource "Tabel"`,
		"Properties: {WorkerFunction: {Timeout: 30}}":                     "WorkerFunction.Timeout is already",
		"Properties: {WorkerFunction: {ReservedConcurrentExecutions: 5}}": "ReservedConcurrentExecutions is already",
		"Properties: {WorkerFunction: {Policies: [AmazonS3FullAccess]}}":  "use Permissions",
		"Resources: {}\nResources: {}":                                    `line 2: mapping key "Resources" already defined at line 1`,
		"Resources:\n  A:\n    Type: x\n    Type: y":                      `line 4: mapping key "Type" already defined at line 3`,
		"Resources: {A: &a {Properties: *a}}":                             "contains itself",
		"Globals: {Function: {Timeout: 3}}":                               "field Globals not found",
		"Outputs: {}\n---\nResources: {}":                                 "a second YAML document",
		"Resources:\n\tA: {}":                                             "line 2",
		"Outputs: {A: {Value: caf\xe9 au lait}}":                          "UTF-8",
	} {
		save(t, "stack.yaml", settings)
		command(t, onceward.Files(), 1, want, "stack", "write")
		equal(t, "the generated file", string(must(os.ReadFile("stack.gen.yaml"))), before)
	}
	t.Chdir("app")
	command(t, onceward.Files(), 1, "the directory that init wrote", "stack", "write")
}

func TestNoFunctionIsCompiledForAnotherTemplate(t *testing.T) {
	upgraded := fstest.MapFS{"template.yaml": {Data: []byte(strings.Replace(readFile(t, "template.yaml"), "Timeout: 870", "Timeout: 860", 1))}}
	enterNewProject(t)
	save(t, "go.mod", "module billing\n")
	save(t, "functions/send/main.go", "package main\nfunc main() {}\n")
	compile := []string{"stack", "compile", "SendFunction", "out dir"}
	const stale = "run make build"

	command(t, onceward.Files(), 1, stale, compile...)
	generate(t, "")
	command(t, upgraded, 1, stale, compile...)
	save(t, "stack.yaml", everySetting)
	command(t, onceward.Files(), 1, stale, compile...)
	generate(t, everySetting)
	save(t, "template.yaml", "")
	command(t, onceward.Files(), 1, "SAM would take template.yaml", compile...)
	must(0, os.Remove("template.yaml"))
	command(t, onceward.Files(), 2, "not one of Onceward's functions", "stack", "compile", "ReportFunction", "out dir")
	if _, err := os.Stat("out dir"); err == nil {
		t.Fatal("a function was compiled")
	}

	command(t, onceward.Files(), 0, "", compile...)
	built := must(buildinfo.ReadFile(filepath.Join("out dir", "bootstrap"))).String()
	for _, want := range []string{"billing/functions/send", "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0", "-tags=lambda.norpc"} {
		if !strings.Contains(built, want) {
			t.Errorf("no %s in:\n%s", want, built)
		}
	}
}
