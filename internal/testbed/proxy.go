package testbed

import (
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Proxy stands between a client and a loopback server, and breaks their connections on demand.
type Proxy struct {
	Port int

	listener *net.TCPListener
	target   atomic.Int64
	flowing  sync.RWMutex // held by Stall
	mu       sync.Mutex
	links    map[*link]bool
}

type link struct {
	client, server net.Conn
	deaf           atomic.Bool
}

// StartProxy forwards a free port to another.
func StartProxy(port int) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &Proxy{Port: listener.Addr().(*net.TCPAddr).Port, listener: listener, links: map[*link]bool{}}
	p.target.Store(int64(port))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", p.target.Load()))
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	p.links[l] = true
	p.mu.Unlock()
	var both sync.WaitGroup
	both.Go(func() { p.pump(l, client, server) })
	p.pump(l, server, client)
	both.Wait()
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (p *Proxy) pump(l *link, from, to net.Conn) {
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		p.flowing.RLock()
		deaf := l.deaf.Load()
		p.flowing.RUnlock()
		if deaf {
			return len(data), nil
		}
		return to.Write(data)
	}), from)
	if from.Close(); !l.deaf.Load() {
		to.Close()
	}
}

func (p *Proxy) each(do func(*link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		do(l)
	}
}

// Cut closes every connection.
func (p *Proxy) Cut() {
	p.each(func(l *link) {
		l.client.Close()
		l.server.Close()
	})
}

// Deafen leaves every connection half open: neither end hears the other again, not even its close.
func (p *Proxy) Deafen() { p.each(func(l *link) { l.deaf.Store(true) }) }

// Stall holds all traffic back until the function that it returns is called.
func (p *Proxy) Stall() (resume func()) {
	p.flowing.Lock()
	return p.flowing.Unlock
}

// Redirect cuts every connection, and sends new ones to another port.
func (p *Proxy) Redirect(port int) {
	p.target.Store(int64(port))
	p.Cut()
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Cut()
}
