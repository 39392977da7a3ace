package results

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
)

const (
	largestBlock = 16 << 20
	longestEvent = 16 << 20

	samplesInBatch = 1024
	batchesAhead   = 3
)

// ErrDamaged marks a file that is cut short or corrupt. All that came before the damage has been read.
var ErrDamaged = errors.New("damaged")

// Dir is a saved run. It may have been cut off at any point.
type Dir struct {
	Run Run
	// Events are in order of time.
	Events []Event
	// Damage says why Events may be incomplete.
	Damage error

	files fs.FS
}

// Open reads the run in a folder.
func Open(path string) (*Dir, error) {
	dir, err := OpenFS(os.DirFS(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return dir, nil
}

// OpenFS reads the run at the root of a file system.
func OpenFS(files fs.FS) (*Dir, error) {
	header, err := fs.ReadFile(files, runFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("not a run directory: it has no %s", runFile)
	}
	if err != nil {
		return nil, err
	}
	dir := &Dir{files: files}
	if err := json.Unmarshal(header, &dir.Run); err != nil {
		return nil, fmt.Errorf("reading %s: %w", runFile, err)
	}
	if version := dir.Run.FormatVersion; version < 1 || version > FormatVersion {
		return nil, fmt.Errorf("its format version is %d, and this midflight reads up to %d", version, FormatVersion)
	}
	if err := dir.readEvents(); err != nil {
		dir.Damage = fmt.Errorf("%s is %w: %w", eventsFile, ErrDamaged, err)
	}
	slices.SortStableFunc(dir.Events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return dir, nil
}

func (d *Dir) readEvents() error {
	file, err := d.files.Open(eventsFile)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, longestEvent)
	for number := 1; lines.Scan(); number++ {
		var event Event
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if event.At < 0 || event.At > longestOffset {
			return fmt.Errorf("line %d: its time is out of range", number)
		}
		d.Events = append(d.Events, event)
	}
	return lines.Err()
}

// Samples calls visit with each sample, roughly in the order in which they ended. The sample is reused between calls.
func (d *Dir) Samples(visit func(*Sample)) error {
	// Decoding takes as long as most visits do, so it runs ahead on another CPU.
	decoded, free := make(chan []Sample, batchesAhead), make(chan []Sample, batchesAhead)
	for range batchesAhead {
		free <- nil
	}
	var err error
	go func() {
		defer close(decoded)
		batch := <-free
		err = d.readSamples(func(s *Sample) {
			batch = append(batch, *s)
			if len(batch) == samplesInBatch {
				decoded <- batch
				batch = <-free
			}
		})
		decoded <- batch
	}()
	for batch := range decoded {
		for i := range batch {
			visit(&batch[i])
		}
		free <- batch[:0]
	}
	if err != nil {
		return fmt.Errorf("%s is %w: %w", samplesFile, ErrDamaged, err)
	}
	return nil
}

func (d *Dir) readSamples(visit func(*Sample)) error {
	file, err := d.files.Open(samplesFile)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReaderSize(file, 1<<16)
	decoder := blockDecoder{cursors: make([]cursor, len(d.Run.Streams))}
	var header [blockHeader]byte
	var block []byte
	for {
		if _, err := io.ReadFull(in, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		size := binary.LittleEndian.Uint32(header[:])
		if size > largestBlock {
			return errors.New("a block is too long")
		}
		block = slices.Grow(block[:0], int(size))[:size]
		if _, err := io.ReadFull(in, block); err != nil {
			return errors.New("its last block is cut short")
		}
		if crc32.ChecksumIEEE(block) != binary.LittleEndian.Uint32(header[4:]) {
			return errors.New("a block fails its checksum")
		}
		if err := decoder.decode(block, visit); err != nil {
			return err
		}
	}
}

// Log returns the log that was kept of a container, or nothing.
func (d *Dir) Log(pod *Pod, container string) []byte {
	text, _ := fs.ReadFile(d.files, LogPath(pod, container)) // a log is evidence, and a run is judged without it
	return text
}
