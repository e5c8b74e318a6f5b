//go:build !linux

package app

import (
	"context"
	"net"
)

// emptyBacklog needs Linux. Elsewhere a connection that arrives as the listener closes is reset.
func emptyBacklog(context.Context, net.Listener) {}
