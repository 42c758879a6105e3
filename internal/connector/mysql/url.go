package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// parameters are named as the options of MySQL's own client.
var parameters = []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "connect-timeout"}

func parseURL(address string) (*mysql.Config, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("it is not a URL; in a password, write @ as %40, / as %2F and # as %23") // the error would quote the password
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, err
	}
	for name := range query {
		if !slices.Contains(parameters, name) {
			return nil, fmt.Errorf("there is no parameter %s; there are %s", name, strings.Join(parameters, ", "))
		}
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	if config.DBName == "" {
		return nil, errors.New("it names no database")
	}
	host := cmp.Or(u.Hostname(), "localhost")
	if config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), "3306")); query.Has("socket") {
		config.Net, config.Addr = "unix", query.Get("socket")
	}
	if config.Timeout, err = time.ParseDuration(cmp.Or(query.Get("connect-timeout"), "10") + "s"); err != nil || config.Timeout <= 0 {
		return nil, errors.New("connect-timeout is not a number of seconds")
	}
	return config, secure(config, host, query)
}

func secure(config *mysql.Config, host string, query url.Values) error {
	mode := strings.ToUpper(query.Get("ssl-mode"))
	config.TLS = &tls.Config{ServerName: host}
	if file := query.Get("ssl-ca"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if config.TLS.RootCAs = x509.NewCertPool(); !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s has no certificate", file)
		}
		if mode == "" || mode == "REQUIRED" {
			mode = "VERIFY_CA"
		}
	}
	if query.Has("ssl-cert") {
		certificate, err := tls.LoadX509KeyPair(query.Get("ssl-cert"), query.Get("ssl-key"))
		if err != nil {
			return err
		}
		config.TLS.Certificates = []tls.Certificate{certificate}
	}
	switch mode {
	case "DISABLED":
		config.TLS = nil
	case "", "PREFERRED", "REQUIRED":
		config.TLS.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, mode != "REQUIRED"
	case "VERIFY_CA":
		config.TLS.InsecureSkipVerify, config.TLS.VerifyConnection = true, verifyChain(config.TLS.RootCAs)
	case "VERIFY_IDENTITY":
	default:
		return errors.New("ssl-mode is none of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")
	}
	return nil
}

// verifyChain checks who signed the server's certificate, and not whose it is.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}
