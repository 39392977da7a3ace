//go:build release

package midflight

import (
	"embed"
	"strings"
)

// What builds with this tag first makes bin/agents/ARCH.tar for each architecture that it is to carry.
//
//go:embed bin/agents/*.tar
var agents embed.FS

func init() {
	entries, _ := agents.ReadDir("bin/agents") // The files are compiled in.
	for _, entry := range entries {
		AgentImages[strings.TrimSuffix(entry.Name(), ".tar")], _ = agents.ReadFile("bin/agents/" + entry.Name())
	}
}
