package browser

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/midflight-dev/midflight/internal/report/testdata/maderun"
	"github.com/midflight-dev/midflight/results"
)

func testFirstScreen(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "")
	p.do(chromedp.EmulateViewport(1366, 650))
	p.wantText("header", "FAIL", "stop listening before routes drop them", "web-0-0-x2k9p", "Fix: Add a preStop sleep",
		"Of the 3,000 sent, 1,202 requests", "the connection failed or timed out")
	p.want(`one("header").getBoundingClientRect().bottom < innerHeight`)
	p.click(".defect a")
	p.wantText(".pod.chosen", "web-0-0-x2k9p")
}

func testHabits(browser context.Context, t *testing.T) {
	p := open(browser, t, abrupt(t), "")
	listHeight := p.box("#incident-list").Height
	p.click("#incident-list button")
	if from, to := p.view(); to-from > 6 || p.box("#incident-list").Height != listHeight {
		t.Errorf("choosing an incident shows %v to %v s, or moves the list", from, to)
	}
	p.want(`one(".ids div").scrollIntoView({block: "center"}) || true`)
	id := p.box(".ids div")
	p.do(chromedp.MouseClickXY(id.X+5, id.Y+5, chromedp.ClickCount(2)))
	p.want(`getSelection().toString().trim() === one(".ids div").textContent`)
	p.do(chromedp.KeyEvent(kb.Escape))
	p.want(`!one(".pod.chosen")`, `!location.hash`)
	p.wantView(10, 40)

	axis := p.box("#axis")
	at := func(kind input.DispatchMouseEventType, share float64) chromedp.Action[chromedp.Void] {
		return chromedp.MouseEvent(kind, axis.X+axis.Width*share, axis.Y+9, chromedp.ButtonLeft, chromedp.ClickCount(1))
	}
	p.do(at(input.DispatchMouseEventTypeMousePressed, 1./3), at(input.DispatchMouseEventTypeMouseReleased, 2./3))
	p.wantView(20, 30)
	p.click("#filter")
	p.do(chromedp.KeyEvent(" web-1 "))
	p.want(`all(".pod:not([hidden])").length === 2`)
}

func testPodNames(browser context.Context, t *testing.T) {
	p := open(browser, t, maderun.Upgrade(t, maderun.Shape{Suffix: "with-a-very-long-name-6d4fb7c9b8-x2k9p"}), "")
	for _, width := range []int64{390, 1366} {
		p.do(chromedp.EmulateViewport(width, 800))
		p.want(`all(".pod .tail").every((tail) => tail.textContent.endsWith("x2k9p") &&
			tail.getBoundingClientRect().right <= tail.parentElement.getBoundingClientRect().right)`,
			fmt.Sprint("document.documentElement.scrollWidth <= ", width))
	}
}

func testOtherRuns(browser context.Context, t *testing.T) {
	at := func(seconds int) time.Duration { return maderun.UpgradeAt + time.Duration(seconds)*time.Second }
	ended := func(code int) []results.Container {
		return []results.Container{{Name: "app", Exit: &results.Exit{ContainerID: "c", Code: code, Reason: "Error"}}}
	}
	hook := results.Pod{UID: "h", Namespace: "shop", Name: "migrate-1", Owner: "Job/migrate", Batch: true}
	finished := hook
	finished.Finished, finished.Containers = true, ended(0)
	crashed := results.Pod{
		UID: "1-0", Namespace: "shop", Name: "web-1-0-x2k9p", Owner: "Deployment/web", Revision: "1", Containers: ended(2),
	}
	p := open(browser, t, maderun.Upgrade(t, maderun.Shape{
		Edit: func(run *results.Run) {
			run.Differences = []results.Difference{{Object: "Deployment/web", Field: "spec.replicas", Old: "3"}}
		},
		Events: []results.Event{
			{At: at(0), Pod: &hook}, {At: at(1), Pod: &finished}, {At: at(15), Pod: &crashed},
			{At: at(1), Finding: &results.Finding{
				Check: "outage-strategy", Severity: results.SeverityError, Message: "A gap.", Waived: "It is a batch tool.",
			}},
			{At: at(16), Breach: &results.Breach{Reason: "a crash"}},
			{At: at(16), Phase: &results.Phase{Name: results.PhaseRollback, Hop: 2}},
			{At: at(16), Roll: &results.Roll{Release: 2, Automatic: true}},
			{At: at(18), Roll: &results.Roll{Release: 2, Converged: true}},
		},
	}), "")
	p.wantText("header", "FAIL", "restarts", "web-1-0-x2k9p", "rollback 1.4.2")
	p.wantText("#differences", "spec.replicas", "(not set)")
	p.wantText("body", "Waived: It is a batch tool.")
	p.want(`one("[data-pod=migrate-1] .finished")`, `!one("[data-pod=migrate-1] .starting")`,
		`one("[data-pod=migrate-1] .exit").ariaLabel.includes("code 0")`, `one("[data-pod=web-1-0-x2k9p] .crash")`)
}

func testMillion(browser context.Context, t *testing.T) {
	p := open(browser, t, maderun.Upgrade(t, maderun.Shape{Abrupt: true, Rate: 20_000}), "")
	p.wantText(".outcome", "of 1,200,000 requests failed")
	p.want(`document.documentElement.outerHTML.length < 1e6`)
	if p.painted("--transport") < 500 {
		t.Error("its failures are not drawn")
	}
}
