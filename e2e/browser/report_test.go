package browser

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func TestReport(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(context.Context, *testing.T){
		"a click on an incident explains it":             testClick,
		"zoom is shared":                                 testZoom,
		"the keyboard is enough":                         testKeyboard,
		"light and dark":                                 testThemes,
		"markup stays text":                              testMarkup,
		"the policy refuses what the page does not hold": testPolicy,
		"a day with 300 pods":                            testLongRun,
		"a run with no load":                             testNoLoad,
		"the first screen says what to fix":              testFirstScreen,
		"it behaves as a new user expects":               testHabits,
		"pods can be told apart":                         testPodNames,
		"other kinds of run":                             testOtherRuns,
		"a million requests":                             testMillion,
	} {
		t.Run(name, func(t *testing.T) { test(browser, t) })
	}
}

func abrupt(t *testing.T) *judge.Judgement { return maderun.Upgrade(t, maderun.Shape{Abrupt: true}) }

func testClick(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "")
	p.wantText("h1", "FAIL", "shop 1.4.2 → 1.5.0")
	p.want(`all(".pod").length === 4`, `!one(".pod.chosen")`)
	p.click("#incident-list li:last-child button")
	p.wantText("#detail", "exit-before-deregistration", "inherited", "It had no preStop hook", "Fix: Add a preStop sleep",
		"id-1-1000", "stopping on SIGTERM")
	p.want(`all(".pod.chosen").map((row) => row.dataset.pod).join() === "web-0-1-x2k9p"`,
		`getComputedStyle(one(".pod.chosen")).backgroundColor !== getComputedStyle(one(".pod:not(.chosen)")).backgroundColor`)
	if from, to := p.view(); from > 30 || to < 30.8 || to-from > 12 {
		t.Errorf("the view is %v to %v s, and the incident 30 to 30.8 s", from, to)
	}
	p.click(`button[aria-label="Load"]`)
	p.click(".bar.event")
	p.wantText(".pod.chosen", "web-0-0-x2k9p")
}

func testZoom(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "")
	p.wantView(10, 40)
	p.want(`one(".charted").scrollIntoView({block: "center"}) || true`)
	track := p.box(".charted .track")
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, track.X+track.Width/3, track.Y+9,
		chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, track.X+track.Width*2/3, track.Y+9, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, track.X+track.Width*2/3, track.Y+9,
			chromedp.ButtonLeft, chromedp.ClickCount(1)))
	p.wantView(20, 30)
	// The first pod was deleted at 25 s, which is now the middle.
	plot, bar := p.box(".u-over"), p.box(".pod .terminating")
	if middle := plot.X + plot.Width/2; math.Abs(bar.X-middle) > 1.5 || math.Abs(plot.X-track.X) > 1 {
		t.Errorf("the pod's lane has its deletion at %v px, and the charts at %v", bar.X, middle)
	}
	p.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, track.X+track.Width*0.525, track.Y+9))
	p.wantText("#tip", "web/keep-alive", "5 due: 2 transport")
	p.do(chromedp.EmulateViewport(600, 900))
	p.wantView(20, 30)
	p.want(`document.documentElement.scrollWidth <= 600`)
}

func testKeyboard(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "")
	p.do(chromedp.KeyEvent("+" + kb.ArrowRight))
	p.wantView(21.25, 36.25)
	p.do(chromedp.KeyEvent("0"))
	p.wantView(10, 40)
	for tabs := 0; !evaluate[bool](p, `document.activeElement.matches(".incident")`); tabs++ {
		p.do(chromedp.KeyEvent(kb.Tab))
		if tabs > 20 {
			t.Fatal("the tab key does not reach the incidents")
		}
	}
	p.do(chromedp.KeyEvent(kb.Enter))
	p.wantText(".pod.chosen", "web-0-0-x2k9p")
	p.do(chromedp.KeyEvent(kb.ArrowDown + kb.ArrowDown))
	p.wantText(".pod.chosen", "web-0-1-x2k9p")
}

func testThemes(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "#incident-1")
	p.wantText(".pod.chosen", "web-0-0-x2k9p")
	pages := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		p.do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
			_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
			return err
		}))
		pages[evaluate[string](p, `getComputedStyle(document.body).backgroundColor`)] = true
		if p.painted("--transport") < 500 {
			t.Errorf("the failures are not drawn in the %s theme's colour", scheme)
		}
	}
	if len(pages) != 2 {
		t.Errorf("the backgrounds are %v", pages)
	}
}

func testMarkup(browser context.Context, t *testing.T) {
	p := open(browser, t, maderun.Spoiled(t), "#incident-1")
	const markup = `</script><img src=/x id=injected onerror="window.injected=1">`
	p.wantText("#detail ul", markup)
	p.click("#incident-list li:last-child button")
	for _, selector := range []string{"h1", ".reasons", ".ledger + .ledger", ".finding", ".log", ".ids",
		".charted .label", ".bar.step"} {
		p.wantText(selector, markup, `\x1b[2J`, `\u202e`)
	}
	p.want(`one(".pod.chosen").dataset.pod.includes("<img id=injected>")`, `!one("img, #injected")`,
		`window.injected === undefined`, `all("script").length === 2`)
}

func testPolicy(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "")
	p.want(`await fetch("data:,text").then(() => false, () => true)`)
	if complaints := strings.Join(p.takeComplaints(), "\n"); !strings.Contains(complaints, "Content Security Policy") {
		t.Errorf("the refusal was not seen: %q", complaints)
	}
}

func testLongRun(browser context.Context, t *testing.T) {
	p := open(browser, t, maderun.Upgrade(t, maderun.Shape{Abrupt: true, Pods: 150, Turn: 570 * time.Second, Rate: 1}), "")
	if from, to := p.view(); to-from < 24*3600 || p.painted("--transport") < 500 {
		t.Errorf("it shows %v to %v s, or none of its failures", from, to)
	}
	p.want(`all(".pod:not([hidden])").length === 300`, `document.documentElement.scrollHeight < 2000`)
	p.click("#incident-list li:last-child button")
	p.wantText(".pod.chosen", "web-0-149-x2k9p")
	if row, list := p.box(".pod.chosen"), p.box("#pods"); row.Y < list.Y || row.Y+row.Height > list.Y+list.Height+1 {
		t.Errorf("its pod is at %+v, outside %+v", row, list)
	}
	p.click("#filter")
	p.do(chromedp.KeyEvent("web-1-14"))
	p.want(`all(".pod:not([hidden], .chosen)").length === 11`)
}

func testNoLoad(browser context.Context, t *testing.T) {
	p := open(browser, t, maderun.Record(t,
		results.Run{Scenario: "shop", Streams: []results.Stream{{Name: "web", Rate: 1}}}, func(w *results.Writer) {
			w.Event(results.Event{Problem: &results.Problem{Message: "no container engine"}})
		}), "")
	p.wantText("header", "INCONCLUSIVE", "no container engine")
	p.want(`one(".bar.problem")`, `one("#incidents").hidden`)
}

func (p *tab) wantView(from, to float64) {
	p.t.Helper()
	if gotFrom, gotTo := p.view(); math.Abs(gotFrom-from) > 0.1 || math.Abs(gotTo-to) > 0.1 {
		p.t.Errorf("the view is %v to %v s, want %v to %v", gotFrom, gotTo, from, to)
	}
}
