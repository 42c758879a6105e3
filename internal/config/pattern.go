package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const patternPart = `\s*("(?:[^"]|"")+"|[^".,\s](?:[^".,]*[^".,\s])?)\s*`

var (
	patternSyntax = regexp.MustCompile(`^(?:` + patternPart + `\.)?` + patternPart + `$`)
	listedPattern = regexp.MustCompile(`(?:"[^"]*"?|[^",])+`)
)

// A pattern selects tables. The schema of a bare name is nil, and matches any.
type pattern struct{ schema, name glob }

// A glob is the literal texts around the stars of one part of a pattern.
type glob []string

func parsePattern(text string) (pattern, error) {
	parts := patternSyntax.FindStringSubmatch(text)
	if parts == nil {
		return pattern{}, errors.New("write TABLE or SCHEMA.TABLE, with double quotes around a part that holds a dot, comma or quote")
	}
	return pattern{schema: parseGlob(parts[1]), name: parseGlob(parts[2])}, nil
}

func parseGlob(part string) glob {
	switch {
	case part == "":
		return nil
	case part[0] == '"':
		return glob{strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)}
	}
	return strings.Split(part, "*")
}

// splitPatterns cuts arguments at the commas outside quotes. It keeps an argument that holds no
// pattern, so that an empty shell variable is an error and does not select every table.
func splitPatterns(arguments []string) []string {
	var patterns []string
	for _, argument := range arguments {
		listed := listedPattern.FindAllString(argument, -1)
		if listed == nil {
			listed = []string{argument}
		}
		for _, text := range listed {
			patterns = append(patterns, strings.TrimSpace(text))
		}
	}
	return patterns
}

func (p pattern) exact() bool { return len(p.schema) <= 1 && len(p.name) == 1 }

// compare orders patterns from the widest to the most exact: by table part, then by schema part.
func (p pattern) compare(q pattern) int {
	return slices.Compare(append(p.name.rank(), p.schema.rank()...), append(q.name.rank(), q.schema.rank()...))
}

func (g glob) rank() []int {
	letters := utf8.RuneCountInString(strings.Join(g, ""))
	if len(g) == 1 {
		return []int{1, letters}
	}
	return []int{0, letters}
}

func (g glob) matches(text string) bool {
	if len(g) <= 1 {
		return g == nil || g[0] == text
	}
	rest, found := strings.CutPrefix(text, g[0])
	for i := 1; found && i < len(g)-1; i++ {
		_, rest, found = strings.Cut(rest, g[i])
	}
	return found && strings.HasSuffix(rest, g[len(g)-1])
}
