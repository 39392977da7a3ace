package harness_test

import (
	"log"
	"os"
	"strings"
	"testing"

	"k8s.io/klog/v2"

	_ "github.com/midflight-dev/midflight/harness"
)

func TestImportingChangesNoLogger(t *testing.T) {
	if log.Writer() != os.Stderr {
		t.Errorf("the standard logger writes to a %T", log.Writer())
	}
	defer klog.CaptureState().Restore()
	var printed strings.Builder
	klog.LogToStderr(false)
	klog.SetOutput(&printed)
	klog.Info("hello")
	if !strings.Contains(printed.String(), "hello") {
		t.Errorf("klog printed %q", printed.String())
	}
}
