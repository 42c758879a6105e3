package connector

import (
	"log/slog"
	"strings"
)

// Source is a system that can be both scanned and followed.
type Source interface {
	Reader
	Log
	Close()
}

// Sources holds, by URL scheme, the functions that make a Source. None of them connects yet.
type Sources map[string]func(url string, options SourceOptions) (Source, error)

// Open makes the Source for a URL.
func (s Sources) Open(url string, options SourceOptions) (Source, error) {
	return openByScheme(s, url, options)
}

func openByScheme[Options, T any](schemes map[string]func(string, Options) (T, error), url string, options Options) (none T, err error) {
	scheme, _, _ := strings.Cut(url, ":")
	open := schemes[strings.ToLower(scheme)]
	if open == nil {
		return none, &Problem{Cause: "no connector has the scheme " + scheme}
	}
	return open(url, options)
}

// SourceOptions are what every Source is made with, besides its URL.
type SourceOptions struct {
	// Pipeline and Home, which says where the pipeline delivers, name what the Log makes on the source.
	Pipeline, Home string
	// Siblings names the process's other pipelines, whose slots are not abandoned for being idle just now.
	Siblings []string
	// Slot and Publication are the user's names for it, if any.
	Slot, Publication string
	// Temporary says that the destination ends with the process, so nothing should be retained for it afterwards.
	Temporary bool
	Logger    *slog.Logger
}
