// Package browser tests report.html in Chromium, which must be on PATH or named by $CHROMIUM.
package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report"
)

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("these tests need Chromium on PATH, or its path in $CHROMIUM: %v", err)
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0)}
	const flags = "headless disable-gpu disable-quic no-first-run disable-background-networking " +
		"disable-component-update disable-sync disable-dev-shm-usage"
	for flag := range strings.FieldsSeq(flags) {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting %s: %v", path, err)
	}
	return ctx
}

// tab is an open report. Its test fails if the page logs anything, throws or asks for anything but itself.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string
}

func open(browser context.Context, t *testing.T, j *judge.Judgement, fragment string) *tab {
	t.Helper()
	dir := t.TempDir()
	if err := report.Save(dir, j); err != nil {
		t.Fatal(err)
	}
	address := "file://" + filepath.ToSlash(filepath.Join(dir, "report.html"))
	ctx, closeTab := chromedp.NewContext(browser)
	p := &tab{t: t, ctx: ctx}
	t.Cleanup(func() {
		defer closeTab()
		if complaints := p.takeComplaints(); len(complaints) > 0 {
			t.Errorf("the page was not quiet: %q", complaints)
		}
	})
	p.do(chromedp.EmulateViewport(1400, 1100))
	if err := chromedp.Listen(ctx, func(event any) {
		p.mu.Lock()
		defer p.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			p.complaints = append(p.complaints, fmt.Sprintf("thrown: %v", e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled:
			p.complaints = append(p.complaints, fmt.Sprintf("console: %s", e.Args[0].Value))
		case *log.EventEntryAdded:
			p.complaints = append(p.complaints, "logged: "+e.Entry.Text)
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; url != address && url != "data:," {
				p.complaints = append(p.complaints, "requested: "+url)
			}
		}
	}); err != nil {
		t.Fatal(err)
	}
	p.do(chromedp.Navigate(address + fragment))
	return p
}

// takeComplaints logs a mark and waits for it, so that every earlier event has come.
func (p *tab) takeComplaints() []string {
	const mark = `console: "mark"`
	p.want(`console.log("mark") ?? true`)
	for ; p.ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		p.mu.Lock()
		all := p.complaints
		at := slices.Index(all, mark)
		if at >= 0 {
			p.complaints = nil
		}
		p.mu.Unlock()
		if at >= 0 {
			return slices.Delete(all, at, at+1)
		}
	}
	return []string{"the browser stopped answering"}
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

// evaluate waits for two frames first, so that the page has drawn what was last done to it.
func evaluate[T any](p *tab, expression string) T {
	p.t.Helper()
	script := `(async () => {
		const all = (selector) => [...document.querySelectorAll(selector)], one = (selector) => all(selector)[0];
		await new Promise(requestAnimationFrame); await new Promise(requestAnimationFrame);
		return ` + expression + `})()`
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (p *tab) want(conditions ...string) {
	p.t.Helper()
	for _, condition := range conditions {
		if !evaluate[bool](p, "Boolean("+condition+")") {
			p.t.Errorf("not true of the page: %s", condition)
		}
	}
}

func (p *tab) wantText(selector string, parts ...string) {
	p.t.Helper()
	text := evaluate[string](p, fmt.Sprintf("one(%q).innerText", selector))
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.t.Errorf("%s lacks %q:\n%s", selector, part, text)
		}
	}
}

type box struct{ X, Y, Width, Height float64 }

func (p *tab) box(selector string) box {
	p.t.Helper()
	const toBox = `({x, y, width, height}) => ({X: x, Y: y, Width: width, Height: height})`
	return evaluate[box](p, fmt.Sprintf(`(%s)(one(%q).getBoundingClientRect())`, toBox, selector))
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.want(fmt.Sprintf(`one(%q).scrollIntoView({block: "nearest"}) || true`, selector))
	b := p.box(selector)
	p.do(chromedp.MouseClickXY(b.X+b.Width/2, b.Y+b.Height/2))
}

// view is the stretch of the run that the charts show, in seconds. They must all agree on it.
func (p *tab) view() (from, to float64) {
	p.t.Helper()
	scales := evaluate[[][2]float64](p,
		`all(".charted .track").map(({plot}) => [plot.scales.x.min / 1000, plot.scales.x.max / 1000])`)
	if len(slices.Compact(slices.Clone(scales))) != 1 {
		p.t.Fatalf("the charts do not share one time axis: %v", scales)
	}
	return scales[0][0], scales[0][1]
}

// painted counts the pixels of a colour of the theme on the charts.
func (p *tab) painted(colour string) int {
	p.t.Helper()
	return evaluate[int](p, fmt.Sprintf(`all("canvas").flatMap((canvas) => {
		const rgb = parseInt(getComputedStyle(canvas).getPropertyValue(%q).slice(1), 16);
		const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
		copy.drawImage(canvas, 0, 0);
		const bytes = new DataView(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
		return Array.from({length: bytes.byteLength / 4}, (_, i) => bytes.getUint32(4 * i) >>> 8)
			.filter((pixel) => pixel === rgb);
	}).length`, colour))
}
