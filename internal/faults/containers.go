package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/clusters"
)

func init() {
	register("kill-pod", injector{inject: killPod, needs: []string{"containerd"}})
	register("freeze-pod", injector{inject: freezePod, needs: []string{"containerd", "freezer"}})
}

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

# Each state is gone, frozen or running.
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

// Both scripts take a filter. The pod's sandbox is spared, so that it keeps its address.
const (
	killScript = containerFunctions + `
filter=$1
prepare() { choose "$filter" 'RUNNING PAUSED'; states; }
apply() { to_each kill --all --signal SIGKILL; }
undo() { :; }
`
	freezeScript = containerFunctions + `
filter=$1
prepare() { choose "$filter" RUNNING; states; }
apply() { to_each pause; }
undo() { thaw; }
`
)

// filter matches all three labels, so that a victim's namespace, which decides if it may be hit, is true of its UID.
func (v Victim) filter(role string) string {
	return fmt.Sprintf(`labels."io.cri-containerd.kind"==%q,labels."io.kubernetes.pod.namespace"==%q,labels."io.kubernetes.pod.name"==%q,labels."io.kubernetes.pod.uid"==%q`,
		role, v.Namespace, v.Pod, v.UID)
}

func systemFilter(container string) string {
	return fmt.Sprintf(`labels."io.kubernetes.pod.namespace"=="kube-system",labels."io.kubernetes.container.name"==%q`, container)
}

func killPod(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	v := spec.Victim
	count, err := a.changeContainers(ctx, c, []string{v.Node}, killScript, v.filter("container"), "pod "+v.name(), "gone")
	if err != nil {
		return err
	}
	a.Pods, a.Evidence = []string{v.UID}, fmt.Sprintf("The processes of pod %s (%s) were gone from %s after SIGKILL.", v.name(), counted(count, "container"), v.Node)
	return a.Undo(ctx) // only ends the shell
}

func freezePod(ctx context.Context, c *clusters.Cluster, spec Spec, a *Active) error {
	v := spec.Victim
	count, err := a.changeContainers(ctx, c, []string{v.Node}, freezeScript, v.filter("container"), "pod "+v.name(), "frozen")
	if err != nil {
		return err
	}
	a.Pods, a.Evidence = []string{v.UID}, fmt.Sprintf("The kernel of %s reported pod %s (%s) as frozen.", v.Node, v.name(), counted(count, "container"))
	return nil
}

// changeContainers applies a script, and returns how many containers the kernel then shows in the wanted state.
func (a *Active) changeContainers(ctx context.Context, c *clusters.Cluster, nodes []string, script, filter, what, want string) (int, error) {
	held, err := a.hold(c, nodes, script, filter)
	if err != nil {
		return 0, err
	}
	before, err := held.ask(ctx, "prepare")
	if err != nil {
		return 0, err
	}
	if occurrences(before, "gone") == len(before) {
		return 0, fmt.Errorf("%s has no running container", what)
	}
	if err := a.apply(ctx, held); err != nil {
		return 0, err
	}
	return awaitState(ctx, held, what, want)
}

// awaitState waits until a container is in the wanted state, and any other is too or has exited.
func awaitState(ctx context.Context, held shells, what, want string) (int, error) {
	for deadline := time.Now().Add(stateTimeout); ; time.Sleep(10 * time.Millisecond) {
		states, err := held.ask(ctx, "states")
		if err != nil {
			return 0, err
		}
		count := occurrences(states, want)
		if count > 0 && !slices.ContainsFunc(states, func(state string) bool { return state != want && state != "gone" }) {
			return count, nil
		}
		if time.Now().After(deadline) {
			return 0, fmt.Errorf("the containers of %s are %v, not %s", what, states, want)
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

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
