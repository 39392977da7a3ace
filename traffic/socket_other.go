//go:build !linux

package traffic

import (
	"errors"
	"syscall"
)

func readSocket(fd uintptr, into []byte) (int, syscall.Errno) {
	return withErrno(syscall.Read(int(fd), into))
}

func writeSocket(fd uintptr, from []byte) (int, syscall.Errno) {
	return withErrno(syscall.Write(int(fd), from))
}

func withErrno(n int, err error) (int, syscall.Errno) {
	errno, _ := errors.AsType[syscall.Errno](err) // these calls fail in no other way
	return n, errno
}

func reserveSockets(int) {}
