package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

var (
	sourceSchemes = []string{"postgres", "postgresql"}
	serverSchemes = []string{"postgres", "postgresql", "mysql", "mariadb", "mongodb", "mongodb+srv"}
	// fileSchemes has the scheme that each ending of a file's name stands for.
	fileSchemes = map[string]string{".duckdb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite"}
)

const (
	sourceForms      = "postgres://USER:PASSWORD@HOST:PORT/DATABASE"
	destinationForms = `FILE.duckdb, FILE.sqlite, duckdb:FILE, sqlite:FILE, "memory:", or a postgres://, mysql:// or mongodb:// URL`
)

// endpoint reads a URL with parse. Its errors never show the URL.
func (d *decoder) endpoint(role string, target *string, parse func(string) (string, error)) func(field) {
	return func(f field) {
		f.key = role
		if text, ok := d.filled(f, encodeInURL); ok {
			var err error
			if *target, err = parse(text); err != nil {
				d.add(f.line, "%s: %v", role, err)
			}
		}
	}
}

func (d *decoder) parseSource(text string) (string, error) {
	if slices.Contains(sourceSchemes, schemeOf(text)) {
		return d.parseServer(text)
	}
	if _, err := d.parseDestination(text); err == nil {
		return "", errors.New("this can only be a destination; the source comes first, as " + sourceForms)
	}
	return "", unsupported(text, sourceForms)
}

func (d *decoder) parseServer(text string) (string, error) {
	server, err := parseAddress(text)
	if err != nil {
		return "", err
	}
	d.secrets.addEscaped(server.password)
	for name, value := range server.parameters() {
		if secretParameter.MatchString(name) {
			d.secrets.addEscaped(value)
		}
	}
	return server.String(), nil
}

func (d *decoder) parseDestination(text string) (string, error) {
	switch scheme, ending := schemeOf(text), strings.ToLower(filepath.Ext(text)); {
	case strings.EqualFold(text, "memory:"):
		return "memory:", nil
	case slices.Contains(serverSchemes, scheme):
		return d.parseServer(text)
	case fileSchemes["."+scheme] != "":
		path := strings.TrimPrefix(text[len(scheme)+1:], "//")
		if path == "" || path == ":memory:" || strings.HasSuffix(path, "/") {
			return "", fmt.Errorf(`name a file after "%s:", or write "memory:"`, scheme)
		}
		return fileSchemes["."+scheme] + ":" + d.path(path), nil
	case scheme == "" && fileSchemes[ending] != "":
		return fileSchemes[ending] + ":" + d.path(text), nil
	}
	return "", unsupported(text, destinationForms)
}

func unsupported(text, forms string) error {
	// Without the slashes, what precedes a colon may be part of a secret.
	if scheme := schemeOf(text); scheme != "" && strings.HasPrefix(text[len(scheme):], "://") {
		return fmt.Errorf("%s:// is not supported here; write %s", scheme, forms)
	}
	return errors.New("write " + forms)
}

func (d *decoder) parseWebhook(text string) (string, error) {
	hook, err := parseAddress(text)
	if err != nil || hook.hosts == "" || hook.scheme != "http" && hook.scheme != "https" {
		return "", errors.New("write an https:// or http:// URL")
	}
	// A hook's token may be in any part of it, and errors often show only some parts.
	d.secrets.add(text)
	for _, part := range []string{hook.password, hook.query} {
		d.secrets.addEscaped(part)
	}
	if len(hook.path) > 16 { // a shorter one, such as /alerts, is a common word and no token
		d.secrets.addEscaped(hook.path)
	}
	return text, nil
}
