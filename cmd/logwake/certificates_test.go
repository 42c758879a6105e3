package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// certificates returns the files of a server that admits only TLS, with a certificate for 127.0.0.1.
// It writes that certificate to the transcript's folder as server.crt, and a stranger's as other.crt.
func certificates(ts *testscript.TestScript) map[string][]byte {
	files := map[string][]byte{"pg_hba.conf": []byte("hostssl all all 127.0.0.1/32 scram-sha-256\n")}
	for _, name := range []string{"server", "other"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		ts.Check(err)
		template := &x509.Certificate{
			NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		}
		template.Subject.CommonName = name
		certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		ts.Check(err)
		private, err := x509.MarshalPKCS8PrivateKey(key)
		ts.Check(err)
		files[name+".crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
		files[name+".key"] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
		ts.Check(os.WriteFile(ts.MkAbs(name+".crt"), files[name+".crt"], 0o600))
	}
	return files
}
