// Package onceward is the root of Onceward, an A2A task server for AWS Lambda and DynamoDB in which one
// intent makes one task and each side effect happens once.
//
// It has no API. Agents import [github.com/onceward/onceward/pkg/agent], and callers
// [github.com/onceward/onceward/pkg/client].
package onceward

import (
	"embed"

	"github.com/onceward/onceward/internal/cli"
)

// Only a package in this directory can embed these files. It hands them over, since to export them would
// make them API.
//
//go:embed template.yaml samconfig.toml Makefile go.mod go.sum
//go:embed functions/send/main.go functions/get/main.go functions/webhook/main.go
var repository embed.FS

func init() { cli.Repository = repository }
