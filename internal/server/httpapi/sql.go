package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"logwake/internal/query"
)

const jsonType = "application/json"

var contentTypes = map[query.Format]string{query.JSON: jsonType, query.CSV: "text/csv; charset=utf-8"}

// sqlBody is the JSON form of a query.
type sqlBody struct {
	SQL        string `json:"sql"`
	Parameters []any  `json:"parameters,omitempty"`
}

func (a *api) sql(w http.ResponseWriter, r *http.Request) error {
	format, err := acceptedFormat(strings.Join(r.Header.Values("Accept"), ","))
	if err != nil {
		return err
	}
	request, err := readQuery(r)
	if err != nil {
		return err
	}
	result, err := a.Queries.Query(r.Context(), request)
	if err != nil {
		return err
	}
	defer result.Close()
	w.Header().Set("Content-Type", contentTypes[format])
	body := &resultWriter{response: w, query: result.Context()}
	err = result.Write(body, format)
	if err != nil && body.started {
		panic(http.ErrAbortHandler) // the status has gone out, so only a broken stream can tell the client
	}
	return err
}

// resultWriter keeps a client that stops reading from holding its snapshot past the query's end.
type resultWriter struct {
	response http.ResponseWriter
	query    context.Context
	started  bool
}

func (w *resultWriter) Write(p []byte) (int, error) {
	if err := context.Cause(w.query); err != nil {
		return 0, err
	}
	w.started = true
	unblocked := make(chan struct{})
	stop := context.AfterFunc(w.query, func() {
		defer close(unblocked)
		_ = http.NewResponseController(w.response).SetWriteDeadline(time.Now())
	})
	n, err := w.response.Write(p)
	if !stop() {
		<-unblocked // the response must not be touched once the handler has returned
		return n, context.Cause(w.query)
	}
	return n, err
}

func readQuery(r *http.Request) (query.Request, error) {
	var request query.Request
	if err := readFlags(r.URL.RawQuery, map[string]*bool{"fresh": &request.Fresh, "stale": &request.Stale}); err != nil {
		return request, err
	}
	body, err := readBody(r)
	if err != nil {
		return request, err
	}
	// No SQL starts with a brace, so the content type, which people forget, is not needed.
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		request.SQL = string(body)
		return request, nil
	}
	var decoded sqlBody
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&decoded)
	if _, next := decoder.Token(); err != nil || !errors.Is(next, io.EOF) {
		return request, refusef(http.StatusBadRequest, `the body must be SQL or {"sql": "...", "parameters": [...]}: %v`,
			cmp.Or(err, errors.New("more follows the object")))
	}
	request.SQL, request.Parameters = decoded.SQL, decoded.Parameters
	return request, nil
}

// readFlags is strict, because a misspelt "fresh" would give an old answer with no warning.
func readFlags(rawQuery string, flags map[string]*bool) error {
	given, err := url.ParseQuery(rawQuery)
	if err != nil {
		return refusef(http.StatusBadRequest, "malformed URL parameters: %v", err)
	}
	for name, values := range given {
		flag := flags[name]
		if flag == nil {
			return refusef(http.StatusBadRequest, "unknown URL parameter %q; there are fresh and stale", name)
		}
		if *flag, err = strconv.ParseBool(values[0]); err != nil || len(values) > 1 {
			return refusef(http.StatusBadRequest, "the URL parameter %s must be true or false, and given once", name)
		}
	}
	return nil
}

var formatByMediaRange = map[string]query.Format{
	"*/*": query.JSON, "application/*": query.JSON, jsonType: query.JSON,
	"text/*": query.CSV, "text/csv": query.CSV,
}

// acceptedFormat picks the format of the highest quality, and among equals the first that is named outright.
func acceptedFormat(accept string) (query.Format, error) {
	var best query.Format
	var bestQuality float64
	var bestIsWildcard bool
	for entry := range strings.SplitSeq(cmp.Or(accept, jsonType), ",") {
		mediaRange, parameters, _ := mime.ParseMediaType(entry)
		quality, _ := strconv.ParseFloat(cmp.Or(parameters["q"], "1"), 64)
		format, known := formatByMediaRange[mediaRange]
		if known && (quality > bestQuality || quality == bestQuality && bestIsWildcard) {
			best, bestQuality, bestIsWildcard = format, quality, strings.HasSuffix(mediaRange, "*")
		}
	}
	if best == "" {
		return "", refusef(http.StatusNotAcceptable, "results come as application/json or text/csv, not %s", accept)
	}
	return best, nil
}
