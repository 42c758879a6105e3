package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

var (
	firstPort  = rand.IntN(20000)
	portsGiven atomic.Int64
)

// FreePort returns a loopback port that nothing listens on. It is below the range that outgoing
// connections draw from, so none of them can take it before it is used.
func FreePort() (port int, err error) {
	for range 100 {
		port = 10000 + (firstPort+int(portsGiven.Add(1)))%20000
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}
