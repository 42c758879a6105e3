package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/duck"
	"logwake/internal/query"
	"logwake/internal/status"
)

type fakeBackend struct{ notReady []string }

func (b fakeBackend) Status() status.Report {
	return status.Report{Pipelines: []status.Pipeline{{Name: "shop", NotReady: b.notReady}}}
}

func (fakeBackend) Control(_ context.Context, pipeline, verb string, body []byte) (any, error) {
	switch {
	case pipeline != "shop":
		return nil, fmt.Errorf("pipeline %s: %w", pipeline, ErrNotFound)
	case verb == "pause":
		return nil, errors.New("cannot reach postgres://cdc:hunter2@db")
	case verb != "reload":
		return nil, ErrBadRequest
	}
	return json.RawMessage(body), nil
}

func serve(t testing.TB, options Options, limits query.Limits) *httptest.Server {
	t.Helper()
	db, err := duck.Open(duck.Options{})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Exec("CREATE SCHEMA public; CREATE TABLE public.orders AS SELECT range AS id, 'paid' AS state FROM range(1000)"))
	options.Queries = query.New(db, nil, limits)
	t.Cleanup(options.Queries.Close)
	options.Redact = strings.NewReplacer("hunter2", "***").Replace
	server := httptest.NewServer(New(options))
	t.Cleanup(server.Close)
	return server
}

// exchange is a request, as "METHOD PATH", a header and a body, with its status and a part of its answer.
type exchange struct {
	request, header, body string
	code                  int
	answer                string
}

func check(t *testing.T, server *httptest.Server, exchanges []exchange) {
	t.Helper()
	for _, e := range exchanges {
		method, path, _ := strings.Cut(e.request, " ")
		request := httptest.NewRequest(method, server.URL+path, strings.NewReader(e.body))
		if name, value, _ := strings.Cut(e.header, ": "); name == "Host" {
			request.Host = value
		} else if name != "" {
			request.Header.Set(name, value)
		}
		response := httptest.NewRecorder()
		server.Config.Handler.ServeHTTP(response, request)
		assert.Equal(t, e.code, response.Code, "%s %s", e.request, e.header)
		assert.Contains(t, response.Body.String(), e.answer, "%s %s", e.request, e.header)
		if e.code != http.StatusOK {
			var refusal Error
			assert.NoError(t, json.Unmarshal(response.Body.Bytes(), &refusal))
			assert.NotEmpty(t, refusal.Message)
			assert.Equal(t, jsonType, response.Header().Get("Content-Type"))
		}
	}
}

func TestEndpoints(t *testing.T) {
	const one = "SELECT 1 AS a"
	server := serve(t, Options{Backend: fakeBackend{}}, query.Limits{})
	check(t, server, []exchange{
		{"POST /v1/sql", "Content-Type: application/x-www-form-urlencoded", "SELECT 1 + 1 AS a", 200, `[{"a":2}]`},
		{"POST /v1/sql?fresh=true&stale=false", "", `{"sql": "SELECT ? AS a", "parameters": [9007199254740993]}`, 200, `[{"a":9007199254740993}]`},
		{"POST /v1/sql", "Accept: text/csv", one, 200, "a\n1\n"},
		{"POST /v1/sql", "Accept: */*, text/csv", one, 200, "a\n1\n"},
		{"POST /v1/sql", "Accept: text/csv;q=0.5, application/json", one, 200, `[{"a":1}]`},
		{"POST /v1/sql", "Accept: image/png", one, 406, "text/csv"},
		{"POST /v1/sql?fersh=true", "", one, 400, "fersh"},
		{"POST /v1/sql?fresh=soon", "", one, 400, "true or false"},
		{"POST /v1/sql?fresh=%zz", "", one, 400, "malformed"},
		{"POST /v1/sql", "", `{"sql": "SELECT 1", "params": []}`, 400, "params"},
		{"POST /v1/sql", "", `{"sql": "SELECT 1"} {}`, 400, "more follows"},
		{"POST /v1/sql", "", "", 400, "empty"},
		{"POST /v1/sql", "Accept: text/csv", "SELECT error('hunter2')", 400, "***"},
		{"POST /v1/sql", "", "DROP TABLE orders", 403, "read-only"},
		{"POST /v1/sql", "", strings.Repeat(" ", maxBodyBytes+1), 413, "limit"},
		{"GET /v1/sql", "", "", 405, "takes POST"},
		{"GET /v2", "", "", 404, "/v2"},
		{"GET /health", "", "", 200, "ok"},
		{"GET /v1/ready", "", "", 200, "true"},
		{"GET /v1/status", "", "", 200, `"name":"shop"`},
		{"POST /v1/pipelines/shop/reload", "", `{"table":"t"}`, 200, `{"table":"t"}`},
		{"POST /v1/pipelines/other/reload", "", "", 404, "other"},
		{"POST /v1/pipelines/shop/dance", "", "", 400, "bad request"},
		{"POST /v1/pipelines/shop/pause", "", "", 409, "cdc:***@"},

		{"POST /v1/sql", "Origin: " + server.URL, one, 200, ""},
		{"POST /v1/sql", "Origin: http://localhost:1", one, 403, "origin"},
		{"POST /v1/sql", "Origin: null", one, 403, "origin"},
		{"GET /v1/status", "Sec-Fetch-Site: cross-site", "", 403, "origin"},
		{"GET /v1/status", "Host: rebound.example:8090", "", 403, "localhost"},
		{"GET /v1/status", "Host: [::1]:8090", "", 200, ""},
	})
}

func TestKeys(t *testing.T) {
	options := Options{Backend: fakeBackend{[]string{"orders is loading"}}, ReadKeys: []string{"r", ""}, WriteKeys: []string{"w"}}
	check(t, serve(t, options, query.Limits{}), []exchange{
		{"POST /v1/sql", "", "SELECT 1", 401, "key"},
		{"POST /v1/sql", "X-API-Key: x", "SELECT 1", 401, "key"},
		{"POST /v1/sql", "X-API-Key: r", "SELECT 1", 200, ""},
		{"POST /v1/sql", "Authorization: bearer w", "SELECT 1", 200, ""},
		{"GET /v1/status", "", "", 401, "key"},
		{"POST /v1/pipelines/shop/reload", "X-API-Key: r", "{}", 403, "write key"},
		{"POST /v1/pipelines/shop/reload", "X-API-Key: w", "{}", 200, ""},
		{"GET /health", "Host: logwake.example", "", 200, ""},
		{"GET /v1/ready", "", "", 503, `{"ready":false,"error":"not ready"}`},
		{"GET /v1/ready", "X-API-Key: r", "", 503, "shop: orders is loading"},
	})
}

func TestClient(t *testing.T) {
	server := serve(t, Options{Backend: fakeBackend{}, WriteKeys: []string{"w"}}, query.Limits{})
	client := NewClient(server.URL+"/", "w")
	body, err := client.SQL(t.Context(), query.Request{SQL: "SELECT ? AS a", Parameters: []any{"x"}, Fresh: true}, query.CSV)
	require.NoError(t, err)
	defer body.Close()
	text, err := io.ReadAll(body)
	require.NoError(t, err)
	assert.Equal(t, "a\nx\n", string(text))

	report, err := client.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "shop", report.Pipelines[0].Name)
	var reply string
	require.NoError(t, client.Control(t.Context(), "shop", "reload", "orders", &reply))
	assert.Equal(t, "orders", reply)
	assert.EqualError(t, client.Control(t.Context(), "a/b", "reload", nil, nil), "pipeline a/b: not found")

	stranger := httptest.NewServer(http.NotFoundHandler())
	_, err = NewClient(stranger.URL, "").Status(t.Context())
	assert.ErrorContains(t, err, "no Logwake answers at "+stranger.URL+": something else replied 404")
	stranger.Close()
	_, err = NewClient(stranger.URL, "").Status(t.Context())
	assert.ErrorContains(t, err, "no Logwake answers at "+stranger.URL)
}

func TestErrorInMidStreamBreaksTheResponse(t *testing.T) {
	client := NewClient(serve(t, Options{}, query.Limits{}).URL, "")
	body, err := client.SQL(t.Context(), query.Request{SQL: "SELECT if(range < 5000000, range, error('late')) FROM range(6000000)"}, query.CSV)
	require.NoError(t, err)
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	assert.ErrorContains(t, err, "incomplete")
}

func TestStalledClientLosesItsQuery(t *testing.T) {
	limits := query.Limits{Concurrent: 1, Time: time.Second, QueueWait: time.Minute}
	client := NewClient(serve(t, Options{}, limits).URL, "")
	stalled, err := client.SQL(t.Context(), query.Request{SQL: "FROM range(1000000000000000)"}, query.JSON)
	require.NoError(t, err)
	defer stalled.Close()
	next, err := client.SQL(t.Context(), query.Request{SQL: "SELECT 1"}, query.JSON)
	require.NoError(t, err)
	next.Close()
}

func TestClientThatLeavesInterruptsItsQuery(t *testing.T) {
	client := NewClient(serve(t, Options{}, query.Limits{Concurrent: 1, QueueWait: time.Minute}).URL, "")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := client.SQL(ctx, query.Request{SQL: "SELECT sum(range) FROM range(1000000000000000)"}, query.JSON)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	next, err := client.SQL(t.Context(), query.Request{SQL: "SELECT 1"}, query.JSON)
	require.NoError(t, err)
	next.Close()
}

func BenchmarkSmallQuery(b *testing.B) {
	client := NewClient(serve(b, Options{}, query.Limits{}).URL, "")
	for b.Loop() {
		body, err := client.SQL(b.Context(), query.Request{SQL: "SELECT * FROM orders WHERE id = 7"}, query.JSON)
		require.NoError(b, err)
		_, err = io.Copy(io.Discard, body)
		require.NoError(b, err)
		body.Close()
	}
}
