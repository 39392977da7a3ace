package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/clusters"
)

// stateTimeout is how long the kernel has to show what containerd says it did.
const stateTimeout = 5 * time.Second

// containerFunctions act on the containers in the array pids, which maps each one's ID to its first process.
// They act through containerd, and observe through the kernel.
const containerFunctions = `
declare -A pids=()
ctr() { command ctr --namespace k8s.io "$@"; }

# choose FILTER STATES adds the containers that match a containerd filter and are in one of the states.
choose() {
  local matching tasks id pid state
  matching=$(ctr containers list --quiet "$1")
  tasks=$(ctr tasks list)
  while read -r id pid state; do
    if [[ $id && $matching == *"$id"* && $2 == *"$state"* ]]; then pids[$id]=$pid; fi
  done <<<"$tasks"
}

# A container may exit by itself at any moment, so a failure here says little. What follows must observe the result.
to_each() {
  local id jobs=()
  for id in "${!pids[@]}"; do
    ctr tasks "$@" "$id" &
    jobs+=($!)
  done
  for id in "${jobs[@]}"; do wait "$id" || true; done
}

# states prints gone, frozen or running for each container.
states() {
  local pid controllers path state
  for pid in "${pids[@]}"; do
    state=gone
    if grep -qs '^State:\s*[^ZX[:space:]]' "/proc/$pid/status"; then
      state=running
      while IFS=: read -r _ controllers path; do
        case $controllers in
        freezer) ! grep -qsx FROZEN "/sys/fs/cgroup/freezer$path/freezer.state" || state=frozen ;;
        '') ! grep -qsx 'frozen 1' "/sys/fs/cgroup$path/cgroup.events" || state=frozen ;;
        esac
      done <"/proc/$pid/cgroup" || state=gone
    fi
    echo $state
  done
}

thaw() {
  to_each resume 2>/dev/null
  [[ $(states) != *frozen* ]]
}
`

// filter returns a containerd filter for the victim's containers ("container") or its sandbox ("sandbox").
// It matches the namespace as well as the UID, because the namespace decides whether a pod may be hit.
func (v Victim) filter(role string) string {
	return fmt.Sprintf(`labels."io.cri-containerd.kind"==%q,labels."io.kubernetes.pod.namespace"==%q,`+
		`labels."io.kubernetes.pod.name"==%q,labels."io.kubernetes.pod.uid"==%q`, role, v.Namespace, v.Pod, v.UID)
}

func systemFilter(container string) string {
	return fmt.Sprintf(`labels."io.kubernetes.pod.namespace"=="kube-system",labels."io.kubernetes.container.name"==%q`,
		container)
}

// containerChange is a script that moves some containers into a state.
type containerChange struct {
	nodes []string
	// script takes filter as its only argument.
	script, filter string
	// owner names the containers in an error.
	owner string
	// want is the state, "gone" or "frozen", that confirms the change.
	want string
}

// changeContainers applies a change, and returns how many containers the kernel then shows in the wanted state.
func (a *Active) changeContainers(ctx context.Context, c *clusters.Cluster, change containerChange) (int, error) {
	script, err := a.startShells(c, change.nodes, change.script, change.filter)
	if err != nil {
		return 0, err
	}
	before, err := script.run(ctx, "prepare")
	if err != nil {
		return 0, err
	}
	if occurrences(before, "gone") == len(before) {
		return 0, fmt.Errorf("%s has no running container", change.owner)
	}
	if err := a.apply(ctx, script); err != nil {
		return 0, err
	}
	return awaitState(ctx, script, change.owner, change.want)
}

// awaitState waits until a container is in the wanted state, and any other is too or has exited.
func awaitState(ctx context.Context, script shells, owner, want string) (int, error) {
	for deadline := time.Now().Add(stateTimeout); ; time.Sleep(10 * time.Millisecond) {
		states, err := script.run(ctx, "states")
		if err != nil {
			return 0, err
		}
		count := occurrences(states, want)
		isUnchanged := func(state string) bool { return state != want && state != "gone" }
		if count > 0 && !slices.ContainsFunc(states, isUnchanged) {
			return count, nil
		}
		if time.Now().After(deadline) {
			return 0, fmt.Errorf("the containers of %s are %v, not %s", owner, states, want)
		}
	}
}

func occurrences(words []string, word string) (count int) {
	for _, w := range words {
		if w == word {
			count++
		}
	}
	return count
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
