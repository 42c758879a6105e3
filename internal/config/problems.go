package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// problems collects the mistakes of one file, or of the arguments when file is empty.
type problems struct {
	file  string
	found []problem
}

type problem struct {
	line    int
	message string
}

func (p *problems) add(line int, format string, args ...any) {
	// A mistake under an anchor is met once for each alias.
	if next := (problem{line, fmt.Sprintf(format, args...)}); !slices.Contains(p.found, next) {
		p.found = append(p.found, next)
	}
}

func (p *problems) err() error {
	slices.SortStableFunc(p.found, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var all []error
	for _, found := range p.found {
		if p.file == "" {
			all = append(all, errors.New(found.message))
		} else {
			all = append(all, fmt.Errorf("%s:%d: %s", p.file, max(found.line, 1), found.message))
		}
	}
	return errors.Join(all...)
}

// quote shows text as the user wrote it, which may be a URL in the wrong place.
func quote(text string) string {
	if !variableSyntax.MatchString(text) || strings.Contains(text, "@") {
		text = cutAtPassword(text)
	}
	return strconv.Quote(text)
}

// suggest offers the known word that was probably meant, or else all of them.
func suggest(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "use one of: " + strings.Join(known, ", ")
}
