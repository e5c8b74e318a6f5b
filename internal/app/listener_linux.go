package app

import (
	"context"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// handshakeTime is for the connections that were being opened when the last was let in.
const handshakeTime = 50 * time.Millisecond

// emptyBacklog lets no more connections in, and waits until those in the kernel's queue are accepted.
// Closing a listener resets them, and a load balancer cannot tell that their requests did not run.
// A connection that is kept out tries again in a second, is refused, and so goes to another replica.
// A Multipath TCP socket takes no filter, so the listener must be plain TCP.
func emptyBacklog(ctx context.Context, listener net.Listener) {
	socket, ok := listener.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	const flagsOffset, syn = 13, 2 // in a TCP header
	dropSYN := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: flagsOffset},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: ^uint32(0)},
	}
	_ = raw.Control(func(fd uintptr) { // it fails if the listener is closed already
		if unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(dropSYN)), Filter: &dropSYN[0]}) != nil {
			return
		}
		for waiting := 1; waiting != 0 && ctx.Err() == nil; {
			time.Sleep(handshakeTime)
			waiting, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) // -1 if it was interrupted
		}
	})
}
