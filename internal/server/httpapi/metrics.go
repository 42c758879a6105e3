package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"logwake/internal/status"
)

func describeMetric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("logwake_"+name, help, append([]string{"pipeline"}, labels...), nil)
}

var (
	readyMetric    = describeMetric("ready", "Whether every table is live and the lag is under ready_lag.")
	lagMetric      = describeMetric("lag_seconds", "How old the destination may be.")
	retainedMetric = describeMetric("retained_bytes", "The log that the source keeps for the pipeline.")
	capMetric      = describeMetric("seconds_to_cap", "The time until the source gives the slot up, at the present rate.")
	changesMetric  = describeMetric("changes_total", "The row changes delivered.")
	tablesMetric   = describeMetric("tables", "The tables in each state.", "state")
	alertsMetric   = describeMetric("alerts", "The alerts in force.", "kind", "level")
)

// statusCollector serves the status as metrics, so that the two cannot disagree.
type statusCollector struct{ backend Backend }

func metricsHandler(backend Backend) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(statusCollector{backend})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(metrics chan<- prometheus.Metric) {
	for _, p := range c.backend.Status().Pipelines {
		gauge := func(metric *prometheus.Desc, value float64, labels ...string) {
			metrics <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, append([]string{p.Name}, labels...)...)
		}
		gauge(readyMetric, float64(1-min(len(p.NotReady), 1)))
		gauge(lagMetric, p.LagSeconds)
		gauge(retainedMetric, float64(p.RetainedBytes))
		if p.SecondsToCap != nil {
			gauge(capMetric, *p.SecondsToCap)
		}
		metrics <- prometheus.MustNewConstMetric(changesMetric, prometheus.CounterValue, float64(p.Changes), p.Name)
		tables := map[status.TableState]float64{status.Loading: 0, status.Live: 0, status.Reloading: 0, status.Held: 0}
		for _, t := range p.Tables {
			tables[t.State]++
		}
		for state, count := range tables {
			gauge(tablesMetric, count, string(state))
		}
		alerts := map[[2]string]float64{}
		for _, alert := range p.Alerts {
			alerts[[2]string{alert.Kind, string(alert.Level)}]++
		}
		for labels, count := range alerts {
			gauge(alertsMetric, count, labels[:]...)
		}
	}
}
