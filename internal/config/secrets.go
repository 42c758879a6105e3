package config

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	mask = "***"
	// Hiding a shorter secret everywhere would garble the text, and show the secret by its gaps.
	shortestHidden = 4
	secretName     = `[\w.-]*(?:password|passwd|pwd|secret|token|api_?key|access_?key)`
)

var (
	secretParameter = regexp.MustCompile(`(?i)^(?:key|` + secretName + `)$`)
	secretInURL     = regexp.MustCompile(`(?i)(://[^\s:/@"]*:)[^\s/"]+(@)|([?&](?:key|` + secretName + `)=)[^\s&"]+`)
	passwordStart   = regexp.MustCompile(`(?i):(?://)?|` + secretName + `=`)
)

// secrets holds every spelling of the values to hide, longest first so that none is cut by another.
type secrets []string

func (s *secrets) add(value string) {
	if len(value) < shortestHidden {
		return
	}
	inGo := strconv.Quote(value)
	inJSON, _ := json.Marshal(value)
	*s = append(*s, value, escape(value), url.QueryEscape(value), url.PathEscape(value), url.User(value).String(),
		inGo[1:len(inGo)-1], string(inJSON[1:len(inJSON)-1]))
	slices.SortFunc(*s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	*s = slices.Compact(*s)
}

// addEscaped adds a part of a URL, both as it was written and as it is meant.
func (s *secrets) addEscaped(written string) {
	if meant, err := url.PathUnescape(written); err == nil && len(meant) >= shortestHidden {
		s.add(meant)
		s.add(written)
	}
}

// Redact hides the config's secrets in text, raw or escaped, and the password or key of any URL.
func (c *Config) Redact(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return secretInURL.ReplaceAllString(text, "${1}${3}"+mask+"${2}")
}

// cutAtPassword ends text where a password could start, for text too malformed to say where one ends.
func cutAtPassword(text string) string {
	if start := passwordStart.FindStringIndex(text); start != nil && start[1] < len(text) {
		return text[:start[1]] + mask
	}
	return text
}
