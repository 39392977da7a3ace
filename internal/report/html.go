package report

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/internal/plain"
	"github.com/midflight-dev/midflight/results"
)

//go:embed web
var web embed.FS

// shown is somebody else's text, on its way to the page's script.
type shown string

func (s shown) String() string               { return plain.Line(clip(string(s), longestText)) }
func (s shown) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func allShown(texts []string) []shown {
	all := make([]shown, len(texts))
	for i, text := range texts {
		all[i] = shown(text)
	}
	return all
}

// chartData is what the page's script draws. Times are milliseconds on the run's clock.
type chartData struct {
	Zero      int64          `json:"zero"`
	End       int64          `json:"end"`
	Load      bar            `json:"load"`
	Versions  []shown        `json:"versions"`
	Plan      []lane         `json:"plan"`
	Streams   []series       `json:"streams"`
	Endpoints []gauge        `json:"endpoints"`
	Pods      []podLane      `json:"pods"`
	CPU       []cpuChart     `json:"cpu"`
	Incidents []incidentCard `json:"incidents"`
}

type incidentCard struct {
	From       int64     `json:"from"`
	To         int64     `json:"to"`
	Stream     shown     `json:"stream"`
	Class      shown     `json:"class"`
	Cause      shown     `json:"cause"`
	Origin     shown     `json:"origin"`
	Symptoms   shown     `json:"symptoms"`
	Phase      shown     `json:"phase"`
	Pod        shown     `json:"pod"`
	PodUID     shown     `json:"podUID"`
	Link       shown     `json:"link"`
	Release    shown     `json:"release"`
	Evidence   []shown   `json:"evidence"`
	Fix        shown     `json:"fix"`
	RequestIDs []shown   `json:"requestIDs"`
	Logs       []excerpt `json:"logs"`
}

func newChartData(j *judge.Judgement) chartData {
	data := chartData{
		Zero: offset(j.Result.UpgradeAt).Milliseconds(), Streams: streamSeries(j), CPU: cpuCharts(j),
		Versions: []shown{}, Incidents: []incidentCard{},
	}
	end := max(j.Timeline.End, time.Second)
	for _, stream := range data.Streams {
		end = max(end, time.Duration(stream.Edges[len(stream.Edges)-1])*time.Millisecond)
	}
	load := timeline.Span{From: loadSpan(j.Timeline).From, To: j.Timeline.LoadEnd}
	data.End, data.Load = end.Milliseconds(), newBar(load, end, "load", "")
	data.Plan, data.Endpoints, data.Pods = planLanes(j, end), endpointGauges(j, end), podLanes(j, end)
	for i := range j.Result.Releases {
		data.Versions = append(data.Versions, shown(j.Timeline.Version(i)))
	}
	logs := newLogReader(j)
	for _, in := range j.Result.Incidents {
		data.Incidents = append(data.Incidents, incidentCard{
			From: offset(in.Start).Milliseconds(), To: offset(in.End).Milliseconds(),
			Stream: shown(in.Stream), Class: shown(in.Class), Cause: shown(in.Cause), Origin: shown(in.Origin),
			Symptoms: shown(symptomsText(in.Symptoms)), Phase: shown(in.Phase),
			Pod: shown(in.Pod), PodUID: shown(in.PodUID), Link: shown(in.Link), Release: shown(in.Release),
			Evidence: allShown(in.Evidence), Fix: shown(in.Fix), RequestIDs: allShown(in.RequestIDs), Logs: logs.excerpts(&in),
		})
	}
	return data
}

// htmlPage is the part of the page that needs no script.
type htmlPage struct {
	Verdict, Subject, Outcome, Leg string
	Gates                          bool
	Reasons                        []string
	Tables                         []table
	// Defects are the things to fix, and Findings the blocks that have any finding.
	Defects, Findings []item
	Differences       []results.Difference
	// Tested says what the run covered, and Terms what the tables count.
	Tested, Terms []fact
	Facts         []fact

	Policy       string
	Style        template.CSS
	Script, Data template.JS
}

// securityPolicy takes the digests of the page's own script and style, and allows nothing else.
const securityPolicy = "default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; " +
	"form-action 'none'; require-trusted-types-for 'script'"

// HTML writes report.html: one file that needs no network.
func HTML(w io.Writer, j *judge.Judgement) error {
	data, err := json.Marshal(newChartData(j)) // it escapes <, so no text can end the script element
	if err != nil {
		return err
	}
	style := asset("uplot/uPlot.min.css", "page.css", "timeline.css")
	script := "/*\n" + asset("uplot/LICENSE") + "*/\n" +
		asset("uplot/uPlot.iife.min.js", "base.js", "lanes.js", "charts.js", "zoom.js", "incidents.js", "start.js")
	r := &j.Result
	view := htmlPage{
		Verdict: verdictWord(r), Subject: deployed(r), Outcome: outcome(r), Leg: legName(r), Gates: r.Gates,
		Reasons: otherReasons(j), Differences: r.Differences, Terms: tableTerms,
		Tables: []table{hopTable(j), streamTable(j)},
		Facts:  append(allFacts(j), provenance(j)...), Tested: coverage(j),
		Style: template.CSS(style), Script: template.JS(script), Data: template.JS(inertJSON(data)),
		Policy: fmt.Sprintf(securityPolicy, hashSource(script), hashSource(style)),
	}
	items := newDigest(j)
	view.Defects, _ = leading(items.Defects, mostOnFirstScreen)
	view.Findings = slices.DeleteFunc(slices.Concat(items.Defects, items.Notes), func(it item) bool {
		return len(it.Signs) == 0
	})
	page, err := template.New(htmlFile).Funcs(template.FuncMap{
		"text":  func(text string) string { return inert(clip(text, 4*longestText)) },
		"value": setOrNot, "isLoss": isLoss,
		"first": func(it item) string { return cmp.Or(slices.Concat(it.evidence(), it.Signs)...) },
	}).Parse(asset("page.html"))
	if err != nil {
		return err
	}
	return page.Execute(w, view)
}

const mostOnFirstScreen = 2

// tableTerms explain the columns of the header's tables.
var tableTerms = []fact{
	{"hop", "one part of the run; the baseline is the load before any change"},
	{"no response", "the connection failed or timed out (class transport)"},
	{"platform error", "an error that your platform marks as its own (class platform)"},
	{"bad response", "any other wrong status or body (class unattributed)"},
	{"p99", "99% of requests were at least this fast"},
}

// coverage is what the first screen says of the test itself.
func coverage(j *judge.Judgement) (all []fact) {
	if total(&j.Result).Sent() > 0 {
		all = append(all, fact{"Tested", exposure(j)})
	}
	var left []string
	for _, entry := range j.Result.NotTested {
		left = append(left, entry.What)
	}
	if len(left) > 0 {
		all = append(all, fact{"Not tested", some(left, 4)})
	}
	return all
}

// provenance says exactly what ran, and where.
func provenance(j *judge.Judgement) (all []fact) {
	add := func(label string, parts ...string) { all = append(all, fact{label, joined(", ", parts...)}) }
	for _, release := range stops(&j.Result) {
		add("release", release.Name+" "+release.Version, when(release.Source != "", "from "+release.Source), release.Digest)
	}
	for _, s := range j.Dir.Run.Streams {
		add("stream", fmt.Sprintf("%s: %s %s at %s", s.Name, s.Method, s.Target, s.Pace()), connectionsText(s))
	}
	if c := j.Result.Cluster; c != nil {
		add("cluster", c.Name, "Kubernetes "+c.Kubernetes, when(c.Nodes > 0, plural(c.Nodes, "node")))
	}
	add("run", j.Dir.Run.ID, "started "+j.Dir.Run.Started.UTC().Format("2006-01-02 15:04:05 UTC"))
	return all
}

func connectionsText(stream results.Stream) string {
	if stream.Connections == 0 {
		return "a fresh connection for each request"
	}
	return plural(stream.Connections, "kept-alive connection")
}

func asset(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		content, err := web.ReadFile("web/" + name)
		if err != nil {
			panic(err) // the files are compiled in
		}
		all.Write(content)
		all.WriteByte('\n')
	}
	// A browser drops carriage returns before it checks a digest, and a checkout on Windows may add them.
	return strings.ReplaceAll(all.String(), "\r\n", "\n")
}

func hashSource(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
