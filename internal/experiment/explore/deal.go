package explore

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/midflight-dev/midflight/internal/faults/catalogue"
	"github.com/midflight-dev/midflight/scenarios"
)

const (
	maxFaults    = 3
	skewDuration = 5 * time.Second
)

// dealer draws from shuffled decks, so that every choice comes once before any comes twice.
type dealer struct {
	Space
	random *rand.PCG
	// decks maps what is being chosen, such as "shape", to the indexes of the choices that are left.
	decks map[string][]int
}

// Trial returns the trial with a number, from 1. It depends on the space, the seed and the number alone.
func (s Space) Trial(seed uint64, number int) (trial Trial) {
	d := &dealer{Space: s, random: rand.NewPCG(seed, 0), decks: map[string][]int{}}
	for range number {
		trial = d.deal()
	}
	return trial
}

// peek returns the top card of a deck, which it shuffles anew if it is empty.
func peek[T any](d *dealer, deck string, cards []T) T {
	if len(d.decks[deck]) == 0 {
		// rand.Shuffle is not used, because only the generator's own output is fixed across Go releases.
		order := make([]int, len(cards))
		for i := range order {
			other := d.random.Uint64() % uint64(i+1)
			order[i], order[other] = order[other], i
		}
		d.decks[deck] = order
	}
	return cards[d.decks[deck][0]%len(cards)]
}

func draw[T any](d *dealer, deck string, cards ...T) T {
	card := peek(d, deck, cards)
	d.decks[deck] = d.decks[deck][1:]
	return card
}

func (d *dealer) deal() Trial {
	// A second hop costs as much as the first, so most trials have one.
	trial := Trial{shape: draw(d, "shape", plain, plain, plain, plain, plain, rollback, restart, skew)}
	size := draw(d, "size", maxFaults, maxFaults, maxFaults, 2)
	if trial.shape == skew {
		// With more faults, the pods would seldom stay skewed for the whole phase.
		size = 1
	}
	kinds := d.drawKinds(size)
	if trial.shape == skew && (len(d.holds) == 0 || slices.Contains(kinds, catalogue.InterruptHelm)) {
		trial.shape = plain
	}
	if trial.shape == skew {
		trial.hold = draw(d, "hold", d.holds...)
	}
	for _, kind := range kinds {
		trial.Faults = append(trial.Faults, d.drawFault(kind, trial.shape, len(kinds) == 1))
	}
	return trial
}

func stopsAPIServer(kind string) bool { return catalogue.Of(kind).Breaks == catalogue.APIServer }

// drawKinds draws up to size different kinds.
// An outage of the API server comes alone, since no other fault can be confirmed during it.
func (d *dealer) drawKinds(size int) (kinds []string) {
	for len(d.Kinds) > 0 && len(kinds) < size && !slices.ContainsFunc(kinds, stopsAPIServer) {
		next := peek(d, "kind", d.Kinds)
		deck := d.decks["kind"]
		if stopsAPIServer(next) && len(kinds) > 0 && len(deck) > 1 {
			// The outage stays in the deck for a later trial.
			deck[0], deck[1] = deck[1], deck[0]
			next = peek(d, "kind", d.Kinds)
		}
		if slices.Contains(kinds, next) || (stopsAPIServer(next) && len(kinds) > 0) {
			break
		}
		kinds = append(kinds, draw(d, "kind", d.Kinds...))
	}
	// Helm is interrupted in the first hop, so the run lists that fault first.
	index := slices.Index(kinds, catalogue.InterruptHelm)
	if index > 0 {
		kinds[0], kinds[index] = kinds[index], kinds[0]
	}
	return kinds
}

func (d *dealer) drawFault(kind, shape string, alone bool) scenarios.Fault {
	fault := scenarios.Fault{Kind: kind, At: draw(d, "event "+kind, d.events(kind, shape)...)}
	if kind == catalogue.InterruptHelm {
		// After a rollback, the events that other faults wait for may never come.
		if alone && shape == plain {
			fault.Recover = draw(d, "recover", "retry", "rollback")
		}
		return fault
	}
	fault.Delay = draw(d, "delay "+kind, 0, 0, 0, time.Second)
	if catalogue.Of(kind).Lasting {
		fault.For = draw(d, "for "+kind, 5*time.Second, 8*time.Second)
	}
	if !catalogue.Of(kind).HasVictim() || len(d.workloads) == 0 {
		return fault
	}
	w := draw(d, "victim "+kind, d.workloads...)
	fault.Victim = w.victim
	fault.Victim.Release = draw(d, "release "+kind+fault.At, d.releases(w, fault)...)
	return fault
}

// events lists the events that are sure to come in the hop that gets the fault.
func (d *dealer) events(kind, shape string) []string {
	events := []string{scenarios.UpgradeStarted}
	if stopsAPIServer(kind) {
		// Helm would fail without a server, which says nothing about the chart.
		events = nil
	} else if d.hasHookJob && (shape == plain || shape == skew || kind == catalogue.InterruptHelm) {
		events = append(events, scenarios.HookRunning)
	}
	if kind == catalogue.InterruptHelm && !d.HelmWaits {
		return events
	}
	if kind != catalogue.InterruptHelm && shape != restart {
		events = append(events, scenarios.HelmReturned)
	}
	if stopsAPIServer(kind) && d.HelmWaits && shape != restart {
		return events
	}
	return append(events, scenarios.NewPodReady, scenarios.OldPodTerminating, scenarios.HalfRolled)
}

// releases lists the releases that are likely to have a Ready pod of the workload when the fault fires.
// The empty string stands for either release.
func (d *dealer) releases(w workload, fault scenarios.Fault) []string {
	newIsReady := fault.At == scenarios.NewPodReady || fault.At == scenarios.HalfRolled
	switch {
	case !w.rolls:
		return []string{""}
	case fault.Delay == 0 && (fault.At == scenarios.UpgradeStarted || fault.At == scenarios.HookRunning):
		return []string{"old"}
	// With several workloads, the event may have been another's.
	case newIsReady && len(d.workloads) > 1 && fault.Delay == 0:
		return []string{""}
	case newIsReady && fault.Delay == 0 && w.overlaps && w.replicas > 1 && fault.At == scenarios.NewPodReady:
		return []string{"new", "old"}
	case newIsReady:
		return []string{"new"}
	}
	return []string{""}
}
