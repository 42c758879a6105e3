// Package alert posts alerts to a webhook.
package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"logwake/internal/status"
)

// Webhook posts alerts in order, without holding up those who raise them.
type Webhook struct {
	url    string
	logger *slog.Logger
	queue  chan message
	done   chan struct{}
	cancel context.CancelFunc
}

type message struct {
	// Text is what Slack-style hooks show.
	Text     string `json:"text"`
	Pipeline string `json:"pipeline"`
	status.Alert
}

// NewWebhook returns a Webhook that posts to an address.
func NewWebhook(address string, logger *slog.Logger) *Webhook {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Webhook{url: address, logger: logger, queue: make(chan message, 4096), done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(w.done)
		for m := range w.queue {
			_, err := backoff.Retry(ctx, func() (any, error) { return nil, w.post(ctx, m) }, backoff.WithMaxElapsedTime(5*time.Minute))
			if err != nil {
				logger.Error("the webhook did not take an alert", "because", err)
			}
		}
	}()
	return w
}

// Table names and key values are in the text, and must not become mentions or links.
var plain = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Send queues an alert.
func (w *Webhook) Send(pipeline string, alert status.Alert) {
	text := plain.Replace(fmt.Sprintf("Logwake %s, %s: %s", pipeline, alert.Level, alert.Message))
	select {
	case w.queue <- message{Text: text, Pipeline: pipeline, Alert: alert}:
	default:
		w.logger.Error("the webhook is too far behind to take an alert")
	}
}

func (w *Webhook) post(ctx context.Context, m message) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	body, _ := json.Marshal(m)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.New("its URL is malformed"))
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // without the URL, which is a secret
	}
	defer response.Body.Close()
	switch err := fmt.Errorf("it answered %s", response.Status); {
	case response.StatusCode >= 500 || response.StatusCode == http.StatusTooManyRequests:
		return err
	case response.StatusCode >= 300:
		return backoff.Permanent(err)
	}
	return nil
}

// Close gives the queued alerts a few seconds to go out. Nothing may be sent afterwards.
func (w *Webhook) Close() {
	close(w.queue)
	defer time.AfterFunc(5*time.Second, w.cancel).Stop()
	<-w.done
	w.cancel()
}
