package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
	"github.com/magiconair/properties"
)

var (
	// The closing brace is optional so that its absence can be reported.
	referenceSyntax = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	variableSyntax  = regexp.MustCompile(`^\$\{(?:(env|secrets):)?([A-Za-z_][\w.]*)(:-[^{]*)?\}$`)
	fileSyntax      = regexp.MustCompile(`^\$\{file:([^:]+)(?::(.+))?\}$`)
)

// variables fills in ${...} references, and notes the secrets among them.
type variables struct {
	folder  string // absolute
	secrets secrets
}

// An encoder spells a value for the place that it fills: after the text made so far, and before
// the rest of the template.
type encoder func(before, value, after string) string

func verbatim(_, value, _ string) string { return value }

// fill replaces the references in a template. What they yield is not searched for more.
func (v *variables) fill(template string, encode encoder) (string, []error) {
	var text strings.Builder
	var failures []error
	done := 0
	for _, span := range referenceSyntax.FindAllStringIndex(template, -1) {
		text.WriteString(template[done:span[0]])
		done = span[1]
		value, err := v.resolve(template[span[0]:done])
		if err != nil {
			failures = append(failures, err)
		}
		text.WriteString(encode(text.String(), value, referenceSyntax.ReplaceAllString(template[done:], "x")))
	}
	return text.String() + template[done:], failures
}

func (v *variables) resolve(reference string) (string, error) {
	if reference == "$${" {
		return "${", nil
	}
	if parts := fileSyntax.FindStringSubmatch(reference); parts != nil {
		value, err := readSecret(v.path(parts[1]), parts[2])
		v.secrets.add(value)
		return value, err
	}
	parts := variableSyntax.FindStringSubmatch(reference)
	if parts == nil {
		return "", errors.New("write ${NAME}, ${NAME:-default}, ${env:NAME}, ${secrets:NAME}, ${file:PATH} or ${file:PATH:KEY}; $${ is a literal ${")
	}
	store, name := parts[1], parts[2]
	fallback, hasFallback := strings.CutPrefix(parts[3], ":-")
	value, set, err := v.lookup(name)
	switch {
	case err != nil:
		return "", err
	case value == "" && hasFallback:
		return fallback, nil
	case !set:
		return "", fmt.Errorf("%s is not set in the environment or in %s", name, v.path(".env"))
	case store == "secrets":
		v.secrets.add(value)
	}
	return value, nil
}

func (v *variables) lookup(name string) (value string, set bool, err error) {
	if value, set = os.LookupEnv(name); set {
		return value, true, nil
	}
	text, err := readText(v.path(".env"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	values, err := godotenv.Unmarshal(text)
	if err != nil {
		// The library's error quotes the file.
		return "", false, fmt.Errorf("cannot read %s: each line must be NAME=value, with its quotes closed", v.path(".env"))
	}
	value, set = values[name]
	return value, set, nil
}

// readSecret returns a whole file, or with a key one value of a properties file.
func readSecret(path, key string) (string, error) {
	text, err := readText(path)
	if err != nil || key == "" {
		return strings.TrimRight(text, "\n"), err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	values, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return "", fmt.Errorf("%s is not a properties file", path)
	}
	value, set := values.Get(key)
	if !set {
		return "", fmt.Errorf("%s has no key %q", path, key)
	}
	return value, nil
}

// path makes a path absolute.
func (v *variables) path(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(v.folder, path)
}
