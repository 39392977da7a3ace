package traffic

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Go keeps its sockets non-blocking, so these return at once and the scheduler need not hear of them.
// Telling it wakes its monitor thread for every burst of requests, which costs more than their parsing.

func readSocket(fd uintptr, into []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&into[0])), uintptr(len(into)))
	return int(n), errno
}

func writeSocket(fd uintptr, from []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(&from[0])), uintptr(len(from)))
	return int(n), errno
}

// reserveSockets grows the table of descriptors once, before the load. The kernel otherwise doubles it as sockets are
// opened, and each time every dial waits tens of milliseconds, which would be taken for the target's.
func reserveSockets(count int) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return // the load will say what it has run out of
	}
	defer unix.Close(probe)
	highest := int(min(uint64(probe+count), limit.Cur-1))
	last, err := unix.FcntlInt(uintptr(probe), unix.F_DUPFD_CLOEXEC, highest)
	if err == nil {
		unix.Close(last)
	}
}
