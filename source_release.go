//go:build release

package midflight

import _ "embed"

// .goreleaser.yaml makes these files before it builds with this tag.
var (
	//go:embed bin/agents/amd64.tar
	agentForAMD64 []byte
	//go:embed bin/agents/arm64.tar
	agentForARM64 []byte
)

func init() {
	AgentImages["amd64"], AgentImages["arm64"] = agentForAMD64, agentForARM64
}
