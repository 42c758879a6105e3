package config

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Server holds the settings of the process as a whole.
type Server struct {
	// HTTP is the address to listen on, or empty when off.
	HTTP    string
	Keys    struct{ Read, Write []string }
	TLS     TLS
	DataDir string
	// Memory is the most bytes that the process may use, or zero when unset.
	Memory int64
}

// TLS names a certificate and its key, or says that plain text is wanted beyond loopback too.
type TLS struct {
	Cert, Key string
	Off       bool
}

// SetHTTP sets the address to listen on: HOST:PORT, or "off".
func (s *Server) SetHTTP(address string) error {
	if isOff(address) {
		s.HTTP = ""
		return nil
	}
	if _, port, err := net.SplitHostPort(address); err != nil || !isPort(port) {
		return errors.New(`write an address such as 127.0.0.1:8090, or "off"`)
	}
	s.HTTP = address
	return nil
}

// CheckExposure refuses an address that other machines can reach, unless keys and TLS are settled.
func (s *Server) CheckExposure() error {
	host, _, _ := net.SplitHostPort(s.HTTP)
	if s.HTTP == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() {
		return nil
	}
	var missing []string
	if len(s.Keys.Read)+len(s.Keys.Write) == 0 {
		missing = append(missing, "server.keys")
	}
	if s.TLS == (TLS{}) {
		missing = append(missing, `server.tls (a cert and a key, or "off" to allow plain text)`)
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("other machines can reach %s: listen on 127.0.0.1, or set %s in the config file",
		s.HTTP, strings.Join(missing, " and "))
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}
