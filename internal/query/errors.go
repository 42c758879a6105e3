package query

import (
	"errors"
	"fmt"

	"logwake/internal/duck"
)

// The classes of failure, for errors.Is. Each protocol maps them to its own codes.
var (
	ErrInvalid     = errors.New("the query is wrong")
	ErrForbidden   = errors.New("the query is not allowed")
	ErrTooLarge    = errors.New("the query is too large")
	ErrBusy        = errors.New("too many queries are running")
	ErrUnavailable = errors.New("the query cannot be answered now")
	ErrTimeout     = errors.New("the query took too long")
)

// failure has a class that does not show in its message.
type failure struct {
	class   error
	message string
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.class }

func failf(class error, format string, args ...any) error {
	return &failure{class: class, message: fmt.Sprintf(format, args...)}
}

// classify gives a class to an error from DuckDB or its guard, unless DuckDB itself is at fault.
func classify(err error) error {
	if errors.Is(err, duck.ErrRefused) {
		return failf(ErrForbidden, "%v", err)
	}
	if errors.Is(err, duck.ErrMalformed) {
		return failf(ErrInvalid, "%v", err)
	}
	raised, ok := errors.AsType[*duck.Error](err)
	if !ok {
		return err
	}
	switch {
	case raised.Of("FATAL", "INTERNAL"):
		return err
	case raised.Of("Out of Memory", "IO"):
		return failf(ErrUnavailable, "%v", err)
	}
	return failf(ErrInvalid, "%v", err)
}
