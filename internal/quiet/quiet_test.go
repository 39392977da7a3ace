package quiet

import (
	"log"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/klog/v2"

	"github.com/midflight-dev/midflight/internal/helmvalues"
)

func TestOnlyHelmIsSilenced(t *testing.T) {
	defer log.SetOutput(log.Writer())
	defer klog.CaptureState().Restore()
	var printed strings.Builder
	log.SetOutput(&printed)
	klog.LogToStderr(false)
	klog.SetOutput(&printed)
	logThreeLines := func() int {
		printed.Reset()
		chartutil.CoalesceTables(helmvalues.Values{"a": 1}, helmvalues.Values{"a": helmvalues.Values{}})
		klog.Info("client-go's")
		log.Print("mine")
		return strings.Count(printed.String(), "\n")
	}
	if logThreeLines() != 3 {
		t.Fatalf("before the call it printed %q", printed.String())
	}
	Libraries()
	if logThreeLines() != 1 || !strings.Contains(printed.String(), "mine") {
		t.Errorf("printed %q", printed.String())
	}
}
