package interrupt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// listProcesses leaves out those that end meanwhile or cannot be read.
func listProcesses() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, err := readProcess(id); err == nil {
			all = append(all, p)
		}
	}
	return all
}

// The fields of /proc/ID/stat, counted from the one after the program's name. See proc_pid_stat(5).
const (
	stateField   = 0
	parentField  = 1
	groupField   = 2
	startedField = 19
)

func readProcess(id int) (process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	if err != nil {
		return process{}, err
	}
	// The name is in brackets, and may itself hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startedField {
		return process{}, fmt.Errorf("the status of process %d is too short", id)
	}
	parent, parentErr := strconv.Atoi(fields[parentField])
	group, groupErr := strconv.Atoi(fields[groupField])
	started, startedErr := strconv.ParseUint(fields[startedField], 10, 64)
	p := process{id: id, parent: parent, group: group, started: started, ended: fields[stateField] == "Z"}
	return p, errors.Join(parentErr, groupErr, startedErr)
}

func hasVariable(id int, variable string) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", id)) // Another user's cannot be read.
	return bytes.Contains(environment, []byte(variable))
}
