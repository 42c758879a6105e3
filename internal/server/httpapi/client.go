package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"logwake/internal/query"
	"logwake/internal/status"
)

// Client calls a running Logwake. What the server refuses comes back as an *Error.
type Client struct {
	serverURL, key string
}

// NewClient returns a Client. The key may be empty, and a URL with no scheme means HTTP.
func NewClient(serverURL, key string) *Client {
	if !strings.Contains(serverURL, "://") {
		serverURL = "http://" + serverURL
	}
	return &Client{serverURL: strings.TrimRight(serverURL, "/"), key: key}
}

// SQL runs a query and returns its result as a stream, which fails if it is cut short.
func (c *Client) SQL(ctx context.Context, r query.Request, format query.Format) (io.ReadCloser, error) {
	accept, ok := contentTypes[format]
	if !ok {
		return nil, fmt.Errorf("unknown format %q", format)
	}
	path := fmt.Sprintf("/v1/sql?fresh=%t&stale=%t", r.Fresh, r.Stale)
	body, err := c.send(ctx, http.MethodPost, path, accept, sqlBody{SQL: r.SQL, Parameters: r.Parameters})
	if err != nil {
		return nil, err
	}
	return resultReader{body}, nil
}

type resultReader struct{ io.ReadCloser }

func (r resultReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the result is incomplete: the query failed or ran out of time after its first rows (%w)", err)
	}
	return n, err
}

// Status returns the state of every pipeline.
func (c *Client) Status(ctx context.Context) (status.Report, error) {
	var report status.Report
	err := c.call(ctx, http.MethodGet, "/v1/status", nil, &report)
	return report, err
}

// Control sends a verb to a pipeline. Both body and reply travel as JSON, and either may be nil.
func (c *Client) Control(ctx context.Context, pipeline, verb string, body, reply any) error {
	return c.call(ctx, http.MethodPost, "/v1/pipelines/"+url.PathEscape(pipeline)+"/"+url.PathEscape(verb), body, reply)
}

func (c *Client) call(ctx context.Context, method, path string, body, reply any) error {
	answer, err := c.send(ctx, method, path, jsonType, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if reply == nil {
		return nil
	}
	if err := json.NewDecoder(answer).Decode(reply); err != nil {
		return c.absent(err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, method, path, accept string, body any) (io.ReadCloser, error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.serverURL+path, &payload)
	if err != nil {
		return nil, c.absent(err)
	}
	request.Header.Set("Content-Type", jsonType)
	request.Header.Set("Accept", accept)
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, c.absent(err)
	}
	contentType := response.Header.Get("Content-Type")
	if response.StatusCode == http.StatusOK && contentType == accept {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, maxBodyBytes)).Decode(refusal) != nil || refusal.Message == "" {
		return nil, c.absent(fmt.Errorf("something else replied %s (%s)", response.Status, contentType))
	}
	return nil, refusal
}

func (c *Client) absent(cause error) error {
	if failed, ok := errors.AsType[*url.Error](cause); ok {
		cause = failed.Err // without the URL again
	}
	return fmt.Errorf("no Logwake answers at %s: %w", c.serverURL, cause)
}
