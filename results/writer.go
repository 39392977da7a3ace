package results

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// The files of a run directory that hold its facts. Everything else in it is derived from them.
const (
	runFile     = "run.json"
	samplesFile = "samples.bin"
	eventsFile  = "events.jsonl"
	logsFolder  = "logs"
)

const (
	// flushEvery bounds what a killed process loses.
	flushEvery  = 500 * time.Millisecond
	blockTarget = 64 << 10
	// Each block is preceded by its length and its CRC-32, four little-endian bytes each.
	blockHeader = 8
)

// Writer records a run. It is safe for concurrent use. A failed write is kept, and returned by Err and Close.
type Writer struct {
	dir   string
	mask  Masker
	start time.Time
	stop  chan struct{}
	done  chan struct{}

	mu      sync.Mutex
	samples *os.File
	events  *os.File
	block   *blockEncoder
	err     error
}

// Create starts a run directory and its clock. It refuses a folder that already holds a run.
// All that it writes goes through mask.
func Create(dir string, run Run, mask Masker) (*Writer, error) {
	run = run.Masked(mask)
	if err := claim(dir); err != nil {
		return nil, err
	}
	w := &Writer{
		dir: dir, mask: mask, start: time.Now(), stop: make(chan struct{}), done: make(chan struct{}),
		block: newBlockEncoder(len(run.Streams)),
	}
	run.FormatVersion, run.Started = FormatVersion, w.start.UTC()
	header, err := json.MarshalIndent(run, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", runFile, err)
	}
	file, err := w.create(runFile)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(append(header, '\n'))
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, fmt.Errorf("writing %s: %w", runFile, err)
	}
	w.samples, err = w.create(samplesFile)
	if err != nil {
		return nil, err
	}
	w.events, err = w.create(eventsFile)
	if err != nil {
		return nil, errors.Join(err, w.samples.Close())
	}
	go w.flushOnTime()
	return w, nil
}

func (w *Writer) create(name string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return nil, taken(w.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("making the run directory: %w", err)
	}
	return file, nil
}

// Start is the instant from which every offset counts.
func (w *Writer) Start() time.Time { return w.start }

// Now is the current offset.
func (w *Writer) Now() time.Duration { return time.Since(w.start) }

// Sample records one request.
func (w *Writer) Sample(s *Sample) {
	masked := s.masked(w.mask)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep(w.block.add(&masked))
	if len(w.block.buf) >= blockTarget {
		w.flush()
	}
}

// Event records one event, at the current offset unless it has its own, and returns it with that offset.
func (w *Writer) Event(e Event) Event {
	if e.At == 0 {
		e.At = w.Now()
	}
	line, err := json.Marshal(e.masked(w.mask))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep(err)
	if w.err == nil {
		_, err = w.events.Write(append(line, '\n'))
		w.keep(err)
	}
	return e
}

// Log keeps the log of one container of a pod.
func (w *Writer) Log(pod *Pod, container string, text []byte) {
	err := os.WriteFile(filepath.Join(w.dir, LogPath(pod, container)), []byte(w.mask.Text(string(text))), 0o644)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keep(err)
}

// LogPath is where, within a run directory, a container's log is kept. The UID tells a StatefulSet's pods apart.
func LogPath(pod *Pod, container string) string {
	name := fmt.Sprintf("%s_%s_%s_%.8s.log", pod.Namespace, pod.Name, container, pod.UID)
	return logsFolder + "/" + filepath.Base(name)
}

// LogEnd is the line that ends one container's part of a log, since a restart adds to the same file.
func LogEnd(containerID string) string { return "--- the end of " + containerID + "\n" }

// Err returns the first write that failed. Nothing is written after it, so the files have no holes.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Close writes what is left and marks the run as complete.
func (w *Writer) Close() error {
	close(w.stop)
	<-w.done
	w.Event(Event{End: &End{}})
	return errors.Join(w.Err(), w.samples.Close(), w.events.Close())
}

func (w *Writer) flushOnTime() {
	defer close(w.done)
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	for stopped := false; !stopped; {
		select {
		case <-ticker.C:
		case <-w.stop:
			stopped = true
		}
		w.mu.Lock()
		w.flush()
		w.mu.Unlock()
	}
}

func (w *Writer) flush() {
	defer w.block.reset()
	payload := w.block.buf
	if len(payload) == 0 || w.err != nil {
		return
	}
	frame := make([]byte, 0, blockHeader+len(payload))
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(payload)))
	frame = binary.LittleEndian.AppendUint32(frame, crc32.ChecksumIEEE(payload))
	_, err := w.samples.Write(append(frame, payload...))
	w.keep(err)
}

func (w *Writer) keep(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("recording the run: %w", err)
	}
}
