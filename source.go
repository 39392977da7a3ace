// Package midflight holds the source of the agent that sends load from inside a cluster, so that any build of the
// harness can make an image of the agent that matches it. The API for tests is in the harness package.
package midflight

import "embed"

// AgentSource is a Go module. What it holds changes from release to release.
//
//go:embed go.mod go.sum results/*.go traffic/*.go internal/load/agent/*.go internal/load/agent/program/*.go
var AgentSource embed.FS

// AgentImages holds an image archive for each architecture. It is empty unless the program was built for a release.
var AgentImages = map[string][]byte{}
