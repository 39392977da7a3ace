package release

import (
	"io"
	"log"
	"runtime"
	"strings"

	"github.com/go-logr/logr"
	"helm.sh/helm/v3/pkg/kube"
	"k8s.io/klog/v2"
)

// These settings are global, and safe to change only before other goroutines start.
func init() {
	log.SetOutput(withoutHelm{log.Writer()})
	klog.SetLogger(logr.Discard())
	// The default is the program's name. Fields must be owned as after a real helm upgrade.
	kube.ManagedFieldsManager = "helm"
}

// withoutHelm drops what Helm prints to the standard logger, for which it has no switch.
type withoutHelm struct{ next io.Writer }

func (w withoutHelm) Write(line []byte) (int, error) {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "helm.sh/helm/") {
			return len(line), nil
		}
		if !strings.HasPrefix(frame.Function, "log.") {
			break
		}
	}
	return w.next.Write(line)
}
