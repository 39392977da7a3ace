package clusters

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// watchdogScript reads names of containers known to have been made, until its input closes, and then cleans up.
// A container that the engine is still making is in no listing, and the engine finishes it even if the client has died.
// So the script goes on looking until it has met every one of them, for two minutes at most.
const watchdogScript = `
engine=$1 filter=$2 folder=$3 expected=$4 seen=' ' count=0 rounds=0
note() { case $seen in *" $1 "*) ;; *) seen="$seen$1 " count=$((count + 1)) ;; esac; }
while read -r line; do
  [ "$line" = disarm ] && exit
  note "$line"
done
rm -rf "$folder"
while [ $((rounds += 1)) -le 120 ]; do
  if names=$("$engine" ps -a --filter "$filter" --format '{{.Names}}'); then
    [ -z "$names" ] && [ "$count" -ge "$expected" ] && break
    for name in $names; do note "$name"; done
    [ -n "$names" ] && "$engine" rm -f -v $names && continue
  fi
  sleep 1
done
rm -rf "$folder"
`

// watchdog is a process in a session of its own that deletes a cluster when this process ends, however it ends.
type watchdog struct {
	pipe io.WriteCloser
	done chan struct{}
}

func startWatchdog(e engine, clusterName, folder string, containers int) (*watchdog, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "midflight-watchdog",
		string(e), "label="+clusterLabel+"="+clusterName, folder, strconv.Itoa(containers))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the clean-up watchdog: %w", err)
	}
	w := &watchdog{pipe: pipe, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // this also keeps the pipe from the garbage collector, which would close it
		close(w.done)
	}()
	return w, nil
}

// Writes fail only if the watchdog is gone, and then there is nobody to tell.

func (w *watchdog) saw(containers []string) {
	_, _ = io.WriteString(w.pipe, strings.Join(containers, "\n")+"\n")
}

func (w *watchdog) disarm() {
	_, _ = io.WriteString(w.pipe, "disarm\n")
	w.release()
}

// release sets the watchdog off now. It ends at once if every container has come and gone.
func (w *watchdog) release() { _ = w.pipe.Close() }
