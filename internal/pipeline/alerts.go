package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"logwake/internal/status"
)

// troubleAfter is how long a pipeline may be retrying before that is an alert.
const troubleAfter = time.Minute

type alertKey struct{ kind, table string }

// reviewAlerts raises each alert once, when its condition arises or changes level, and once more when it ends.
// The conditions are read from the board, so no code path has to remember to raise or clear one.
func (p *Pipeline) reviewAlerts() {
	p.reviewing.Lock()
	defer p.reviewing.Unlock()
	b := p.board
	var news []status.Alert
	b.mu.Lock()
	due := p.conditions()
	for key, alert := range due {
		alert.Kind, alert.Table, alert.Since = key.kind, key.table, time.Now()
		if raised, ok := b.alerts[key]; ok && raised.Level == alert.Level {
			alert.Since = raised.Since
		} else {
			news = append(news, alert)
		}
		due[key] = alert
	}
	for key := range b.alerts {
		if _, stands := due[key]; !stands {
			news = append(news, status.Alert{Kind: key.kind, Table: key.table, Level: status.Recovered, Message: p.recovery(key), Since: time.Now()})
		}
	}
	b.alerts = due
	b.mu.Unlock()

	levels := map[status.Level]slog.Level{status.Recovered: slog.LevelInfo, status.Warning: slog.LevelWarn, status.Critical: slog.LevelError}
	for _, alert := range sortAlerts(news) {
		p.logger.Log(context.Background(), levels[alert.Level], alert.Message, "alert", alert.Kind)
		p.options.Notify(alert)
	}
}

func sortAlerts(alerts []status.Alert) []status.Alert {
	slices.SortFunc(alerts, func(a, b status.Alert) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Table, b.Table)) })
	return alerts
}

func (b *board) sortedAlerts() []status.Alert {
	return sortAlerts(slices.Collect(maps.Values(b.alerts)))
}

// conditions returns the alerts that should be in force. It is called with the board's lock held.
func (p *Pipeline) conditions() map[alertKey]status.Alert {
	b, due := p.board, map[alertKey]status.Alert{}
	if b.state == status.Standby {
		return due // they are the other process's to raise
	}
	raise := func(kind, table string, level status.Level, format string, args ...any) {
		due[alertKey{kind, table}] = status.Alert{Level: level, Message: fmt.Sprintf(format, args...)}
	}
	if level := p.retentionLevel(); level != "" {
		forecast := ""
		if left, ends := b.retention.timeToCap(); ends {
			forecast = fmt.Sprintf("; at this rate the source gives the slot up in %s", left)
		}
		raise("retention", "", level, "the source keeps %s of log, held by %s%s", humanize.Bytes(uint64(b.retention.Retained)), b.holder(), forecast)
	}
	if b.state == status.Stopped && b.failure != nil {
		raise("pipeline", "", status.Critical, "the pipeline has stopped: %v", b.failure)
	} else if b.failure != nil && time.Since(b.failingSince) > troubleAfter {
		raise("pipeline", "", status.Warning, "the pipeline keeps failing: %v", b.failure)
	}
	mended := b.state == status.Running
	for _, name := range b.listed() {
		t := b.table(name)
		mended = mended && t.State != status.Reloading
		if t.State == status.Held && b.state != status.Starting { // a start tries some holds again
			raise("held", t.Name, status.Critical, "%s is held: %s\n  fix: %s", t.Name, t.Reason, t.Remedy)
		}
		if last := p.timetable.last(name); last.Error != "" && last.Ended.Sub(last.Started) > troubleAfter && t.State != status.Held && b.state == status.Running {
			raise("run", t.Name, status.Warning, "the runs of %s keep failing: %s", t.Name, last.Error)
		}
		if v := t.Verified; v != nil && !v.None() && !v.Repaired {
			raise("verify", t.Name, status.Critical, "verification found %s wrong: %s", t.Name, v.Summary())
		} else if v != nil && !v.None() {
			raise("verify", t.Name, status.Warning, "verification found %s wrong: %s", t.Name, v.Summary())
		}
	}
	if _, raised := b.alerts[alertKey{kind: "gap"}]; raised && mended {
		b.gap = ""
	}
	if b.gap != "" {
		raise("gap", "", status.Critical, "changes are missing from the log: %s", b.gap)
	}
	return due
}

// retentionLevel leaves a level only well below its threshold, so that a slot hovering there alerts once.
func (p *Pipeline) retentionLevel() status.Level {
	retained, was := p.board.retention.Retained, p.board.alerts[alertKey{kind: "retention"}].Level
	over := func(threshold int64, already bool) bool {
		return threshold > 0 && (retained >= threshold || already && retained >= threshold/5*4)
	}
	switch limits := p.config.RetainedWAL; {
	case over(limits.Critical, was == status.Critical):
		return status.Critical
	case over(limits.Warn, was != ""):
		return status.Warning
	}
	return ""
}

func (p *Pipeline) recovery(key alertKey) string {
	return map[string]string{
		"retention": "the source now keeps " + humanize.Bytes(uint64(p.board.retention.Retained)) + " of log",
		"pipeline":  "the pipeline is running again",
		"gap":       "every table has been copied again since the gap in the log",
		"run":       key.table + " has had a run that succeeded",
		"held":      key.table + " is no longer held",
		"verify":    key.table + " no longer differs from its source",
	}[key.kind]
}
