package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// An address is a URL's parts, still escaped. net/url refuses lists of hosts that libpq takes,
// and its errors quote passwords.
type address struct{ scheme, user, password, hosts, path, query string }

var (
	schemeSyntax  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*):`)
	addressSyntax = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*)://(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#@]*)(/[^?#@]*)?(?:\?([^#]*))?$`)
	hostSyntax    = regexp.MustCompile(`^(?:\[[^\]]+\]|[^:\s]*)(?::(\d*))?$`)

	errMalformed = errors.New("not a valid URL: write SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; " +
		"percent-encode any @ / ? # or % in the password, or put ${NAME} in its place, which needs no escaping")
)

// parseAddress refuses every URL in which a stray delimiter could make part of a password pass
// for a host, a path or a parameter's name.
func parseAddress(text string) (address, error) {
	parts := addressSyntax.FindStringSubmatch(text)
	if _, err := url.PathUnescape(text); err != nil || parts == nil {
		return address{}, errMalformed
	}
	a := address{strings.ToLower(parts[1]), parts[2], parts[3], parts[4], parts[5], parts[6]}
	for host := range strings.SplitSeq(a.hosts, ",") {
		if port := hostSyntax.FindStringSubmatch(host); port == nil || port[1] != "" && !isPort(port[1]) {
			return address{}, errMalformed
		}
	}
	for name := range a.parameters() {
		if strings.Contains(name, "@") {
			return address{}, errMalformed
		}
	}
	return a, nil
}

func (a address) parameters() map[string]string {
	parameters := map[string]string{}
	for parameter := range strings.SplitSeq(a.query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		parameters[name] = value
	}
	return parameters
}

// server is equal for two addresses that name the same server in the same way.
func (a address) server() string {
	parameters := a.parameters()
	return strings.Join([]string{strings.ToLower(a.hosts), parameters["host"], parameters["port"], parameters["service"]}, " ")
}

// String escapes the user and password in full, since parsers differ on which @ ends them.
func (a address) String() string {
	text := a.scheme + "://" + reescape(a.user)
	if a.password != "" {
		text += ":" + reescape(a.password)
	}
	if a.user != "" || a.password != "" {
		text += "@"
	}
	text += a.hosts + a.path
	if a.query != "" {
		text += "?" + a.query
	}
	return text
}

// Describe returns a source or destination URL without its password and parameters.
func Describe(url string) string {
	if a, err := parseAddress(url); err == nil {
		a.password, a.query = "", ""
		return a.String()
	}
	if fileSchemes["."+schemeOf(url)] != "" {
		return url
	}
	return cutAtPassword(url)
}

// Locate is Describe without the user, and so is the same for every process that reaches a destination.
func Locate(url string) string {
	if a, err := parseAddress(url); err == nil {
		return strings.ToLower(a.hosts) + a.path
	}
	return url
}

func schemeOf(text string) string {
	return strings.ToLower(strings.TrimSuffix(schemeSyntax.FindString(text), ":"))
}

// escape is safe in every part of a URL. A plus would not be: libpq does not read it as a space.
func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

func reescape(written string) string {
	meant, _ := url.PathUnescape(written)
	return escape(meant)
}

// encodeInURL escapes a value that is one part of a URL, and leaves alone one that brings its own
// delimiters: a whole URL, a host and port, or a list of parameters.
func encodeInURL(before, value, after string) string {
	_, before, inURL := strings.Cut(before, "://")
	authority := after[:strings.IndexAny(after+"/", "/?")]
	switch {
	case !inURL:
		return value
	case strings.Contains(before, "?"):
		if parameter := before[strings.LastIndexAny(before, "?&"):]; !strings.Contains(parameter, "=") {
			return value
		}
	case before == "" && strings.HasPrefix(after, "@"):
		if user, password, both := strings.Cut(value, ":"); both {
			return escape(user) + ":" + escape(password)
		}
	case !strings.Contains(before, "/") && !strings.Contains(authority, "@") && !strings.HasPrefix(value, "/"):
		return value // a host, unless it is the folder of a socket
	}
	return escape(value)
}
