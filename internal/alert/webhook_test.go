package alert

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"logwake/internal/status"
)

func TestAlertsArriveInOrderThroughAFailureAndStayText(t *testing.T) {
	var texts []string
	failed := false
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !failed {
			failed = true
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		var m message
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&m))
		texts = append(texts, m.Text)
	}))
	webhook := NewWebhook(server.URL, slog.New(slog.DiscardHandler))
	webhook.Send("shop", status.Alert{Level: status.Critical, Message: "<!channel> is held"})
	webhook.Send("shop", status.Alert{Level: status.Recovered, Message: "no longer"})
	webhook.Close()
	server.Close()
	require.Equal(t, []string{"Logwake shop, critical: &lt;!channel&gt; is held", "Logwake shop, recovered: no longer"}, texts)
}

func TestARefusalIsLoggedWithoutTheURL(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	var log bytes.Buffer
	webhook := NewWebhook(server.URL+"/secret", slog.New(slog.NewTextHandler(&log, nil)))
	webhook.Send("shop", status.Alert{})
	webhook.Close()
	require.Contains(t, log.String(), "404")
	require.NotContains(t, log.String(), "secret")
}
