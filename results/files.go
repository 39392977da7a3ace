package results

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ChecksumFile lists the files of a finished run, so that a later run can tell them from what the user adds or edits.
const ChecksumFile = ".midflight-files"

const (
	checksumHeader = "# The files that midflight wrote for this run.\n"
	scenarioFile   = "scenario.yaml"
)

// runFiles are all the names that a run writes, apart from its logs. They are removed in this order,
// so that a folder is still known for a run's if the removal is cut short.
var runFiles = []string{
	"result.json", "report.html", "report.md", "junit.xml", "timeline.txt", scenarioFile,
	samplesFile, eventsFile, runFile, ChecksumFile,
}

// logName matches the names that LogPath gives.
var logName = regexp.MustCompile(`^[a-z0-9-]+_[a-z0-9.-]+_[a-z0-9-]+_[0-9a-f]{8}\.log$`)

// partialName matches a file that a killed run was still writing, and captures the name that it was to have.
var partialName = regexp.MustCompile(`^\.(.+)-\d+$`)

// WriteChecksums gives the content of ChecksumFile for the run in a folder.
func WriteChecksums(w io.Writer, dir string) error {
	run, _ := readRun(dir)
	lines := []string{checksumHeader}
	for _, name := range filesByName(dir, run) {
		line, err := checksumLine(dir, name)
		if err != nil {
			return err
		}
		lines = append(lines, line+"\n")
	}
	_, err := io.WriteString(w, strings.Join(lines, ""))
	return err
}

// checksumLine is in the format of sha256sum.
func checksumLine(dir, name string) (string, error) {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("%x  %s", digest.Sum(nil), name), err
}

// readRun returns a folder's plan, and whether Create made the folder. Other programs write a run.json too.
func readRun(dir string) (run Run, found bool) {
	for _, name := range []string{runFile, samplesFile, eventsFile} {
		if !isRegular(filepath.Join(dir, name)) {
			return run, false
		}
	}
	header, err := os.ReadFile(filepath.Join(dir, runFile))
	if err != nil || json.Unmarshal(header, &run) != nil {
		return run, false
	}
	return run, run.FormatVersion >= 1 && run.FormatVersion <= FormatVersion && !run.Started.IsZero()
}

// filesByName returns the regular files of a folder that have the name of one of a run's, but not ChecksumFile.
func filesByName(dir string, run Run) (names []string) {
	if isFolder(filepath.Join(dir, logsFolder)) {
		logs, _ := os.ReadDir(filepath.Join(dir, logsFolder)) // What cannot be listed counts as the user's.
		for _, log := range logs {
			if logName.MatchString(log.Name()) {
				names = append(names, filepath.Join(logsFolder, log.Name()))
			}
		}
	}
	return slices.DeleteFunc(append(names, runFiles...), func(name string) bool {
		return name == ChecksumFile || (name == scenarioFile && run.LoadOnly) || !isRegular(filepath.Join(dir, name))
	})
}

// writtenFiles returns the files that a run wrote into a folder. Those of a finished run must be unchanged.
// A run that was killed has no checksums, so its files are known by name.
func writtenFiles(dir string) []string {
	checksums, finished := readList(filepath.Join(dir, ChecksumFile), checksumHeader)
	if finished {
		listed := setOf(checksums)
		unchanged := slices.DeleteFunc(filesByName(dir, Run{}), func(name string) bool {
			line, err := checksumLine(dir, name)
			return err != nil || !listed[line]
		})
		return append(unchanged, ChecksumFile)
	}
	run, found := readRun(dir)
	if !found {
		return nil
	}
	return append(partialFiles(dir), filesByName(dir, run)...)
}

func partialFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // What cannot be listed counts as the user's.
	for _, entry := range entries {
		match := partialName.FindStringSubmatch(entry.Name())
		if match != nil && slices.Contains(runFiles, match[1]) && entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// runOwning returns the folder whose run would write a file of this path, if any would.
func runOwning(path string) (dir string, found bool) {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if filepath.Base(dir) == logsFolder && logName.MatchString(name) {
		return filepath.Dir(dir), true
	}
	return dir, slices.Contains(runFiles, name)
}

// isFolder is false for a symbolic link, which may lead to anything.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func depthOf(path string) int { return strings.Count(path, string(filepath.Separator)) }
