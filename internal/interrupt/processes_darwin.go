package interrupt

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB of sys/proc.h.
const zombie = 5

// listProcesses is empty if the table cannot be read.
func listProcesses() (all []process) {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range table {
		all = append(all, processOf(&table[i]))
	}
	return all
}

func readProcess(id int) (process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", id)
	if err != nil {
		return process{}, err
	}
	return processOf(info), nil
}

func processOf(info *unix.KinfoProc) process {
	return process{
		id: int(info.Proc.P_pid), parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid),
		started: uint64(info.Proc.P_starttime.Nano()), ended: info.Proc.P_stat == zombie,
	}
}

func hasVariable(id int, variable string) bool {
	argsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", id) // Another user's cannot be read.
	return bytes.Contains(argsAndEnvironment, []byte(variable))
}
