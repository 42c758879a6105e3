package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// access is what a request may do. Each level includes those before it.
type access int

const (
	anyone access = iota
	reader
	writer
)

func (a *api) keyless() bool { return len(a.ReadKeys)+len(a.WriteKeys) == 0 }

func (a *api) authorize(r *http.Request, needs access) error {
	if fromAnotherOrigin(r) {
		return refusef(http.StatusForbidden, "a web page on another origin may not call Logwake")
	}
	// A page can point its own host name at this machine, and is then on the same origin.
	if a.keyless() && !isLoopback(r.Host) {
		return refusef(http.StatusForbidden, "with no keys, Logwake answers only as localhost; set server.keys to use the name %s", r.Host)
	}
	switch has := a.accessOf(r); {
	case has >= needs:
		return nil
	case has == reader:
		return refusef(http.StatusForbidden, "this needs a write key")
	}
	return refusef(http.StatusUnauthorized,
		"the key is missing or wrong; send it as `Authorization: Bearer` or `X-API-Key`, or set LOGWAKE_KEY for the logwake command")
}

func (a *api) accessOf(r *http.Request) access {
	key := r.Header.Get("X-API-Key")
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		key = strings.TrimSpace(token)
	}
	switch {
	case a.keyless(), isAmong(key, a.WriteKeys):
		return writer
	case isAmong(key, a.ReadKeys):
		return reader
	}
	return anyone
}

// isAmong compares digests, so that its time tells nothing of a key, not even the length.
func isAmong(key string, keys []string) bool {
	given, matches := sha256.Sum256([]byte(key)), 0
	for _, known := range keys {
		digest := sha256.Sum256([]byte(known))
		matches |= subtle.ConstantTimeCompare(given[:], digest[:])
	}
	return key != "" && matches == 1
}

// fromAnotherOrigin covers GET as well, which http.CrossOriginProtection lets through.
func fromAnotherOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get("Origin")
	page, err := url.Parse(origin)
	return origin != "" && (err != nil || !strings.EqualFold(page.Host, r.Host))
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
