package results

import "slices"

// Masker takes credentials out of text. The Writer passes all free text through one, and so do the plan and lint.
// Names, kinds and addresses are not masked, because a verdict depends on them.
type Masker interface {
	Text(string) string
	// Excerpt is Text for the start of something longer.
	Excerpt(string) string
}

func maskAll(m Masker, texts ...*string) {
	for _, text := range texts {
		*text = m.Text(*text)
	}
}

// maskCopy leaves the original as it is, since whoever made it may still compare it with a later one.
func maskCopy[T any](m Masker, record *T, texts func(*T) []*string) *T {
	if record == nil {
		return nil
	}
	copied := *record
	maskAll(m, texts(&copied)...)
	return &copied
}

// Masked returns a copy with no credential.
func (r Run) Masked(m Masker) Run {
	r.Steps, r.Alterations = slices.Clone(r.Steps), slices.Clone(r.Alterations)
	r.Streams, r.Releases = slices.Clone(r.Streams), slices.Clone(r.Releases)
	for _, titles := range [][]string{r.Steps, r.Alterations} {
		for i := range titles {
			maskAll(m, &titles[i])
		}
	}
	for i := range r.Streams {
		maskAll(m, &r.Streams[i].Target)
	}
	for i := range r.Releases {
		maskAll(m, &r.Releases[i].Ref, &r.Releases[i].Source)
	}
	return r
}

// Masked returns a copy with no credential.
func (f Finding) Masked(m Masker) Finding {
	maskAll(m, &f.Field, &f.Message, &f.Fix, &f.Waived)
	return f
}

func (e Event) masked(m Masker) Event {
	e.Step = maskCopy(m, e.Step, func(s *Step) []*string { return []*string{&s.Title, &s.Error} })
	e.Agent = maskCopy(m, e.Agent, func(a *Agent) []*string { return []*string{&a.Lost} })
	e.Warning = maskCopy(m, e.Warning, func(w *Warning) []*string { return []*string{&w.Message} })
	e.Gap = maskCopy(m, e.Gap, func(g *Gap) []*string { return []*string{&g.Error} })
	e.Fault = maskCopy(m, e.Fault, func(f *Fault) []*string { return []*string{&f.Evidence} })
	e.Problem = maskCopy(m, e.Problem, func(p *Problem) []*string { return []*string{&p.Message} })
	e.NotTested = maskCopy(m, e.NotTested, func(n *NotTested) []*string { return []*string{&n.What, &n.Why} })
	e.HelmError = maskCopy(m, e.HelmError, func(h *HelmError) []*string { return []*string{&h.Message} })
	e.Breach = maskCopy(m, e.Breach, func(b *Breach) []*string { return []*string{&b.Reason} })
	e.Pod = maskCopy(m, e.Pod, func(p *Pod) []*string {
		texts := []*string{&p.Unschedulable}
		p.Containers = slices.Clone(p.Containers)
		for i := range p.Containers {
			texts = append(texts, &p.Containers[i].Message)
		}
		return texts
	})
	if e.Finding != nil {
		e.Finding = new(e.Finding.Masked(m))
	}
	return e
}

// masked uses Excerpt throughout, because all of these are a server's text that may have been cut.
func (s Sample) masked(m Masker) Sample {
	f := &s.Failure
	for _, text := range []*string{&s.Identity, &f.Detail, &f.Component, &f.Reason, &f.RequestID} {
		if *text != "" {
			*text = m.Excerpt(*text)
		}
	}
	return s
}
