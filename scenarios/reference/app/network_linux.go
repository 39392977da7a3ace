package main

import (
	"syscall"
	"unsafe"
)

// dropNetwork takes the pod's interface down, so that no peer is told when the process ends. It needs NET_ADMIN.
func dropNetwork() error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	var request [40]byte // struct ifreq: the name, then flags with IFF_UP clear
	copy(request[:], "eth0")
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS,
		uintptr(unsafe.Pointer(&request)))
	if errno != 0 {
		return errno
	}
	return nil
}
