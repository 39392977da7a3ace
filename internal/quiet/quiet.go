// Package quiet keeps the lines of libraries out of a program's output.
package quiet

import (
	"io"
	"log"
	"runtime"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// Libraries turns klog off, and drops Helm's lines, and only Helm's, from the standard logger. Both loggers belong to
// the whole process, so only a program's main may call it, before it starts a goroutine.
func Libraries() {
	log.SetOutput(withoutHelm{log.Writer()})
	klog.SetLogger(logr.Discard())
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
