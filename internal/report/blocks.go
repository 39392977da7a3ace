package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/midflight-dev/midflight/internal/judge"
	"github.com/midflight-dev/midflight/internal/judge/timeline"
	"github.com/midflight-dev/midflight/results"
)

// block is one thing to fix: the incidents and findings that one defect showed as.
type block struct {
	incidents []*results.Incident
	findings  []results.Finding // the gravest first
	// names are its causes and checks, and places the workloads and Services that it concerns.
	names, places []string
	failed        int64
}

// grouper sorts a run's incidents and findings into blocks.
type grouper struct {
	*judge.Judgement
	blocks        []*block
	byUID, byName map[string]*timeline.PodLife
}

// groupBlocks returns the blocks in the order in which a reader needs them.
func groupBlocks(j *judge.Judgement) *grouper {
	g := &grouper{Judgement: j, byUID: map[string]*timeline.PodLife{}, byName: map[string]*timeline.PodLife{}}
	for _, pod := range j.Timeline.Pods {
		g.byUID[pod.UID], g.byName["Pod/"+pod.Name] = pod, pod
	}
	// An incident with no pod can only join a block, by its Service, once those with one have made it.
	for _, hasPod := range []bool{true, false} {
		for i := range j.Result.Incidents {
			if in := &j.Result.Incidents[i]; (g.byUID[in.PodUID] != nil) == hasPod {
				g.addIncident(in)
			}
		}
	}
	g.separateMended()
	for _, f := range slices.SortedStableFunc(slices.Values(j.Result.Findings), byWeight) {
		g.addFinding(f)
	}
	slices.SortStableFunc(g.blocks, func(a, b *block) int {
		return cmp.Or(cmp.Compare(g.rank(a), g.rank(b)), cmp.Compare(b.failed, a.failed))
	})
	return g
}

// byWeight puts what was seen, which has no source, before what lint predicted of equal gravity.
func byWeight(a, b results.Finding) int {
	isGravest := func(f results.Finding) string { return when(slices.Contains(gravest, f.Check), "yes") }
	return cmp.Or(byGravity(a, b), cmp.Compare(a.Source, b.Source), cmp.Compare(isGravest(b), isGravest(a)))
}

func (g *grouper) blockWhere(fits func(*block) bool) *block {
	if at := slices.IndexFunc(g.blocks, fits); at >= 0 {
		return g.blocks[at]
	}
	g.blocks = append(g.blocks, &block{})
	return g.blocks[len(g.blocks)-1]
}

func serviceObject(name string) string { return "Service/" + timeline.ShortName(name) }

// placesOf gives first the place by which an incident is matched.
func (g *grouper) placesOf(in *results.Incident) (places []string) {
	if pod := g.byUID[in.PodUID]; pod != nil {
		places = []string{pod.Group, pod.Workload()}
		for _, service := range g.Timeline.ServicesOf(pod) {
			places = append(places, serviceObject(service.Name))
		}
	}
	service := ""
	if at := slices.IndexFunc(g.Dir.Run.Streams, func(s results.Stream) bool { return s.Name == in.Stream }); at >= 0 {
		service = g.Dir.Run.Streams[at].Service
	}
	return append(places, serviceObject(service))
}

// isBaseline reports whether an incident was over before the upgrade began.
func (g *grouper) isBaseline(in *results.Incident) bool {
	return in.Origin == results.OriginInherited && in.Cause == results.Unknown && in.Phase == results.PhaseBaseline
}

func (g *grouper) addIncident(in *results.Incident) {
	cause, places := string(in.Cause), g.placesOf(in)
	b := g.blockWhere(func(b *block) bool {
		isAkin := b.names[0] == cause || shareTopic(b.names[0], cause)
		isOneAnywhere := in.Cause == results.InjectedFault || g.isBaseline(in)
		return isAkin && g.isBaseline(b.incidents[0]) == g.isBaseline(in) &&
			(isOneAnywhere || slices.Contains(b.places, places[0]))
	})
	b.add(in, places)
}

func (b *block) add(in *results.Incident, places []string) {
	b.incidents, b.failed, b.names = append(b.incidents, in), b.failed+in.Count, appendNew(b.names, string(in.Cause))
	for _, place := range places {
		b.places = appendNew(b.places, place)
	}
}

// separateMended splits a block whose old pods failed mainly in a way that the candidate's did not. The candidate has
// mended that defect, and what it still loses needs another fix.
func (g *grouper) separateMended() {
	var blocks []*block
	for _, whole := range g.blocks {
		inherited, own := &block{}, &block{}
		for _, in := range whole.incidents {
			if in.Origin == results.OriginInherited {
				inherited.add(in, g.placesOf(in))
			} else {
				own.add(in, g.placesOf(in))
			}
		}
		if inherited.failed > 0 && own.failed > 0 && !slices.Contains(own.names, string(inherited.lead().Cause)) {
			blocks = append(blocks, inherited, own)
		} else {
			blocks = append(blocks, whole)
		}
	}
	g.blocks = blocks
}

// placeOf is the workload or Service of a finding. It is empty for any other object, which may concern them all.
func (g *grouper) placeOf(f results.Finding) string {
	if pod := g.byName[f.Object]; pod != nil {
		return pod.Workload()
	}
	kind, _, _ := strings.Cut(f.Object, "/")
	return when(slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "Service"}, kind), f.Object)
}

func (g *grouper) addFinding(f results.Finding) {
	place := g.placeOf(f)
	b := g.blockWhere(func(b *block) bool { return b.explains(f, place) || b.isRepeatedBy(f) })
	b.findings, b.names = append(b.findings, f), appendNew(b.names, f.Check)
	if place != "" {
		b.places = appendNew(b.places, place)
	}
}

// explains reports whether a finding is another sign of the block's defect.
func (b *block) explains(f results.Finding, place string) bool {
	if f.Waived != "" || (len(b.incidents) == 0 && (b.findings[0].Waived != "" || b.findings[0].Check == f.Check)) {
		return false
	}
	isAkin := shareTopic(b.names[0], f.Check) ||
		slices.ContainsFunc(b.incidents, func(in *results.Incident) bool { return shareTopic(string(in.Cause), f.Check) })
	return isAkin && (place == "" || len(b.places) == 0 || slices.Contains(b.places, place))
}

// isRepeatedBy reports whether a finding says the same of another object. Errors must also have one fix.
func (b *block) isRepeatedBy(f results.Finding) bool {
	if len(b.incidents) > 0 {
		return false
	}
	first := b.findings[0]
	return first.Check == f.Check && first.Severity == f.Severity && first.Waived == f.Waived &&
		first.Source == f.Source && (!gates(f) || shapeOf(first.Fix, first) == shapeOf(f.Fix, f))
}

// The ranks of blocks. Those up to excused have failed requests or an error.
const (
	rankGravest = iota
	rankFailures
	rankError
	rankExcused
	rankWarning
	rankWaived
	rankInfo
)

func (g *grouper) rank(b *block) int {
	counts := func(in *results.Incident) bool {
		isLetBy := in.Origin == results.OriginInherited && g.Result.Gate == results.GateCandidate
		return !isLetBy && in.Origin != results.OriginFault
	}
	hasError := len(b.findings) > 0 && gates(b.findings[0])
	switch {
	case hasError && slices.Contains(gravest, b.findings[0].Check):
		return rankGravest
	case slices.ContainsFunc(b.incidents, counts):
		return rankFailures
	case hasError:
		return rankError
	case len(b.incidents) > 0:
		return rankExcused
	case b.findings[0].Waived != "":
		return rankWaived
	case b.findings[0].Severity == results.SeverityWarning:
		return rankWarning
	}
	return rankInfo
}

// lead is the incident that speaks for the block: the largest of its largest cause.
// The candidate's own come first, since only the candidate can still be changed.
func (b *block) lead() *results.Incident {
	own := slices.DeleteFunc(slices.Clone(b.incidents), func(in *results.Incident) bool {
		return in.Origin != results.OriginCandidate
	})
	if len(own) == 0 {
		own = b.incidents
	}
	byCause := map[results.Cause]int64{}
	for _, in := range own {
		byCause[in.Cause] += in.Count
	}
	return slices.MaxFunc(own, func(a, b *results.Incident) int {
		return cmp.Or(cmp.Compare(byCause[a.Cause], byCause[b.Cause]), cmp.Compare(a.Count, b.Count))
	})
}

// shares adds up the block's failures by some name, the largest first.
func (b *block) shares(name func(*results.Incident) string) (sums []results.Symptom) {
	for _, in := range b.incidents {
		if name(in) != "" {
			sums = addSymptom(sums, results.Symptom{Name: name(in), Count: in.Count})
		}
	}
	slices.SortStableFunc(sums, byCount)
	return sums
}
