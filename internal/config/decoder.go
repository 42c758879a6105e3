package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// A decoder reads a tree into a Config, going on after each mistake. This file has its means, and
// keys.go what it reads.
type decoder struct {
	problems
	variables
}

func newDecoder(file, folder string) (*decoder, error) {
	folder, err := filepath.Abs(folder)
	return &decoder{problems{file: file}, variables{folder: folder}}, err
}

// keys maps each key that a section may have to what reads its value.
type keys map[string]func(field)

func (d *decoder) section(f field, known keys) {
	for _, entry := range d.entries(f) {
		if read := known[entry.key]; read != nil {
			read(entry)
		} else {
			d.add(entry.line, "unknown key %s in %s; %s", quote(entry.key), f.key, suggest(entry.key, slices.Sorted(maps.Keys(known))))
		}
	}
}

func (d *decoder) subsection(known keys) func(field) {
	return func(f field) { d.section(f, known) }
}

func (d *decoder) entries(f field) []field {
	if f.value.shape == scalar || f.value.shape == list {
		d.add(f.line, `%s must hold lines of "key: value", with a space after each colon and no dash in front`, f.key)
	}
	return f.value.fields
}

// each reads every item of a list. A lone value is a list of one.
func each(read func(field)) func(field) {
	return func(f field) {
		if f.value.shape != list {
			read(f)
		}
		for _, item := range f.value.items {
			read(field{f.key, item.line, item})
		}
	}
}

// filled returns a scalar's text with its references filled in, or reports why it has none.
func (d *decoder) filled(f field, encode encoder) (text string, ok bool) {
	if f.value.shape == list || f.value.shape == mapping {
		d.add(f.line, `%s takes a single value; put quotes around one that holds a colon, a brace or a bracket`, f.key)
		return "", false
	}
	text, failures := d.fill(f.value.text, encode)
	for _, err := range failures {
		d.add(f.line, "%s: %v", f.key, err)
	}
	if text = strings.TrimSpace(text); text == "" && failures == nil {
		d.add(f.line, "%s has no value", f.key)
	}
	return text, text != "" && failures == nil
}

// value reads a scalar with set. An error is shown beside the scalar as written, never as filled in.
func (d *decoder) value(set func(text string) error) func(field) {
	return func(f field) {
		if text, ok := d.filled(f, verbatim); ok {
			if err := set(text); err != nil {
				d.add(f.line, "%s cannot be %s: %v", f.key, quote(f.value.text), err)
			}
		}
	}
}

// into reads a scalar with parse, and stores the result.
func into[T any](d *decoder, target *T, parse func(string) (T, error)) func(field) {
	return d.value(func(text string) error {
		parsed, err := parse(text)
		if err == nil {
			*target = parsed
		}
		return err
	})
}

// oneOf parses a choice among words, in any case.
func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if word := strings.ToLower(text); slices.Contains(words, word) {
			return word, nil
		}
		return "", errors.New(suggest(text, words))
	}
}

func (d *decoder) pathInto(target *string) func(field) {
	return into(d, target, func(text string) (string, error) { return d.path(text), nil })
}

// offOr reads a value that is either `off` or a section.
func (d *decoder) offOr(example string, off func(), section func(field)) func(field) {
	word := d.value(func(text string) error {
		if !isOff(text) {
			return errors.New(`write "off", or ` + example)
		}
		off()
		return nil
	})
	return func(f field) {
		if f.value.shape == mapping {
			section(f)
		} else {
			word(f)
		}
	}
}
