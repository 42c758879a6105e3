package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"logwake/internal/query"
)

// A Backend wraps these to have its error answered with 404 or 400.
var (
	ErrNotFound   = errors.New("not found")
	ErrBadRequest = errors.New("bad request")
)

// Error is the answer to a request that failed.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

func refusef(code int, format string, args ...any) error {
	return &Error{Status: code, Message: fmt.Sprintf(format, args...)}
}

var statusByClass = []struct {
	class error
	code  int
}{
	{ErrNotFound, http.StatusNotFound},
	{ErrBadRequest, http.StatusBadRequest},
	{query.ErrInvalid, http.StatusBadRequest},
	{query.ErrForbidden, http.StatusForbidden},
	{query.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{query.ErrBusy, http.StatusTooManyRequests},
	{query.ErrUnavailable, http.StatusServiceUnavailable},
	{query.ErrTimeout, http.StatusGatewayTimeout},
}

func statusOf(err error, otherwise int) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	for _, entry := range statusByClass {
		if errors.Is(err, entry.class) {
			return entry.code
		}
	}
	return otherwise
}

func (a *api) writeError(w http.ResponseWriter, err error) {
	code := statusOf(err, http.StatusInternalServerError)
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = writeJSON(w, code, Error{Message: a.Redact(err.Error())}) // a string always encodes
}
