// Package httpapi is Logwake's HTTP interface, for SQL, status and control, and the client for it.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"logwake/internal/query"
	"logwake/internal/status"
)

// Backend is the running process.
type Backend interface {
	Status() status.Report
	// Control carries out a verb on a pipeline, and returns the reply to send as JSON.
	// An error that wraps neither ErrNotFound nor ErrBadRequest is a conflict.
	Control(ctx context.Context, pipeline, verb string, body []byte) (any, error)
}

// Options configure New.
type Options struct {
	Queries *query.Service
	Backend Backend
	// ReadKeys may query and see the status, and WriteKeys may also control. With neither, all is open
	// to programs on this machine.
	ReadKeys, WriteKeys []string
	// Redact takes secrets out of an error message. It may be nil.
	Redact func(string) string
}

// maxBodyBytes bounds a request: a statement with its parameters, or the body of a verb.
const maxBodyBytes = 16 << 20

type api struct {
	Options
}

// endpoint answers a request, or returns an error having written nothing.
type endpoint func(http.ResponseWriter, *http.Request) error

// New returns the handler of every endpoint.
func New(options Options) http.Handler {
	if options.Redact == nil {
		options.Redact = func(text string) string { return text }
	}
	a := &api{options}
	mux := http.NewServeMux()
	route := func(method, path string, needs access, serve endpoint) {
		mux.Handle(method+" "+path, a.handler(needs, serve))
		mux.Handle(path, a.handler(anyone, wrongMethod(method)))
	}
	route(http.MethodPost, "/v1/sql", reader, a.sql)
	route(http.MethodGet, "/v1/status", reader, a.status)
	route(http.MethodGet, "/v1/ready", anyone, a.ready)
	metrics := metricsHandler(options.Backend)
	route(http.MethodGet, "/metrics", reader, func(w http.ResponseWriter, r *http.Request) error {
		metrics.ServeHTTP(w, r)
		return nil
	})
	route(http.MethodGet, "/health", anyone, health)
	route(http.MethodPost, "/v1/pipelines/{name}/{verb}", writer, a.control)
	mux.Handle("/", a.handler(anyone, unknownPath))
	return mux
}

func (a *api) handler(needs access, serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		err := a.authorize(r, needs)
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			a.writeError(w, err)
		}
	}
}

func wrongMethod(allowed string) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", allowed)
		return refusef(http.StatusMethodNotAllowed, "%s takes %s, not %s", r.URL.Path, allowed, r.Method)
	}
}

func unknownPath(_ http.ResponseWriter, r *http.Request) error {
	return refusef(http.StatusNotFound, "there is no endpoint at %s", r.URL.Path)
}

func health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (a *api) status(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, a.Backend.Status())
}

type readiness struct {
	Ready   bool     `json:"ready"`
	Error   string   `json:"error,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
}

func (a *api) ready(w http.ResponseWriter, r *http.Request) error {
	var reasons []string
	for _, pipeline := range a.Backend.Status().Pipelines {
		for _, reason := range pipeline.NotReady {
			reasons = append(reasons, a.Redact(pipeline.Name+": "+reason))
		}
	}
	if len(reasons) == 0 {
		return writeJSON(w, http.StatusOK, readiness{Ready: true})
	}
	if a.accessOf(r) < reader {
		reasons = nil // they name tables
	}
	return writeJSON(w, http.StatusServiceUnavailable, readiness{Error: "not ready", Reasons: reasons})
}

func (a *api) control(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	reply, err := a.Backend.Control(r.Context(), r.PathValue("name"), r.PathValue("verb"), body)
	if err != nil {
		return &Error{Status: statusOf(err, http.StatusConflict), Message: err.Error()}
	}
	if reply == nil {
		reply = struct{}{}
	}
	return writeJSON(w, http.StatusOK, reply)
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusef(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d bytes", maxBodyBytes)
	}
	if err != nil {
		return nil, refusef(http.StatusBadRequest, "read the request: %v", err)
	}
	return body, nil
}

func writeJSON(w http.ResponseWriter, code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode the reply: %w", err)
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(code)
	_, _ = w.Write(append(body, '\n')) // a client that has gone cannot be told
	return nil
}
