package command

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midflight-dev/midflight/internal/chart"
	"github.com/midflight-dev/midflight/internal/deploy"
)

func deployerOn(down error) *Deployer {
	return &Deployer{Runner: Runner{
		Release: "shop", Namespace: "ns", Kubeconfig: "ours", Mask: strings.NewReplacer("hunter2", "*").Replace,
		Ping: func(context.Context) error { return down },
	}}
}

func version(dir, name, script string) deploy.Version {
	return deploy.Version{Chart: chart.Empty("shop", name), Dir: dir, Command: []string{"sh", "-c", script}}
}

func TestOnlyACommandThatRanAgainstALiveClusterIsRejected(t *testing.T) {
	for _, test := range []struct {
		script   string
		down     error
		rejected bool
	}{
		{script: "echo hunter2; exit 1", rejected: true},
		{script: "exit 1", down: errors.New("refused")},
		{script: "no-such-program"},
		{script: "kill -9 $$"},
	} {
		_, err := deployerOn(test.down).Apply(t.Context(), version("", "1", test.script))
		if err == nil || errors.Is(err, deploy.ErrRejected) != test.rejected || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", test.script, err)
		}
	}
}

func TestARollbackRunsTheEarlierCommandOnTheRunsClusterAlone(t *testing.T) {
	t.Setenv("KUBECONFIG", "production")
	t.Setenv("HELM_KUBECONTEXT", "production")
	const script = `echo "$MIDFLIGHT_VERSION $MIDFLIGHT_NAMESPACE $KUBECONFIG$HELM_KUBECONTEXT" >>log`
	d, dir := deployerOn(nil), t.TempDir()
	_, installed := d.Apply(t.Context(), version(dir, "old", script))
	_, upgraded := d.Apply(t.Context(), version(dir, "new", script))
	_, rolledBack := d.RollBack(t.Context(), 1)
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	err = errors.Join(installed, upgraded, rolledBack, err)
	if err != nil || string(log) != "old ns ours\nnew ns ours\nold ns ours\n" {
		t.Errorf("the commands saw %q: %v", log, err)
	}
}
