package standin

import (
	"maps"
	"slices"
	"sync"
)

// Note says what a run did not test because of a stand-in.
type Note struct {
	What, Why string
}

// notebook holds one run's notes: the latest reason for each thing.
type notebook struct {
	namespaces []string
	reasons    map[string]string
}

type notebooks struct {
	mu   sync.Mutex
	open []*notebook
}

// TakeNotes collects what is supplied in the namespaces, or in all if none is given, until stop is called.
func (n *notebooks) TakeNotes(namespaces ...string) (stop func() []Note) {
	book := &notebook{namespaces: namespaces, reasons: map[string]string{}}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.open = append(n.open, book)
	return func() (notes []Note) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.open = slices.DeleteFunc(n.open, func(other *notebook) bool { return other == book })
		for _, what := range slices.Sorted(maps.Keys(book.reasons)) {
			notes = append(notes, Note{what, book.reasons[what]})
		}
		return notes
	}
}

func (n *notebooks) note(namespace string, note Note) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, book := range n.open {
		if len(book.namespaces) == 0 || slices.Contains(book.namespaces, namespace) {
			book.reasons[note.What] = note.Why
		}
	}
}
