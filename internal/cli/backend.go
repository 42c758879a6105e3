package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/server/httpapi"
	"logwake/internal/status"
)

// Status implements httpapi.Backend.
func (p *process) Status() status.Report {
	var report status.Report
	for _, m := range p.pipelines {
		pipeline := m.Status()
		if pipeline.Error != "" {
			pipeline.Error = p.config.Redact(pipeline.Error)
		}
		for i, reason := range pipeline.NotReady {
			pipeline.NotReady[i] = p.config.Redact(reason)
		}
		p.redactRuns(pipeline.Runs)
		for _, t := range pipeline.Tables {
			p.redactRuns(t.Runs)
		}
		for i, alert := range pipeline.Alerts {
			pipeline.Alerts[i].Message = p.config.Redact(alert.Message)
		}
		report.Pipelines = append(report.Pipelines, pipeline)
	}
	return report
}

func (p *process) redactRuns(runs []status.Run) {
	for i, run := range runs {
		runs[i].Error = p.config.Redact(run.Error)
	}
}

// controlRequest is the body of a control verb. Tables are named as status names them.
type controlRequest struct {
	Tables []string `json:"tables"`
	Repair bool     `json:"repair,omitempty"`
	// Answer is apply or ignore.
	Answer string `json:"answer,omitempty"`
}

// Control implements httpapi.Backend.
func (p *process) Control(ctx context.Context, pipeline, verb string, body []byte) (any, error) {
	i := slices.IndexFunc(p.pipelines, func(m *member) bool { return m.config.Name == pipeline })
	if i < 0 {
		return nil, fmt.Errorf("%w: there is no pipeline %s", httpapi.ErrNotFound, pipeline)
	}
	m := p.pipelines[i]
	var request controlRequest
	if len(body) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			return nil, fmt.Errorf("%w: %w", httpapi.ErrBadRequest, err)
		}
	}
	known := m.TableNames()
	var tables []change.TableName
	for _, name := range request.Tables {
		j := slices.IndexFunc(known, func(t change.TableName) bool { return t.String() == name })
		if j < 0 {
			return nil, fmt.Errorf("%w: the pipeline has no table %s", httpapi.ErrNotFound, name)
		}
		tables = append(tables, known[j])
	}
	switch {
	case verb == "pause", verb == "resume":
		return request, m.Pause(ctx, verb == "pause")
	case verb == "sync":
		return request, m.Sync(ctx)
	case verb == "verify" && tables == nil:
		return m.Verify(ctx, known, request.Repair)
	case verb == "verify":
		return m.Verify(ctx, tables, request.Repair)
	case (verb == "reload" || verb == "resolve") && tables == nil:
		return nil, fmt.Errorf(`%w: name the tables, as in {"tables": ["public.orders"]}`, httpapi.ErrBadRequest)
	case verb == "reload":
		return request, m.Reload(ctx, tables)
	case verb == "resolve" && request.Answer != config.TruncateApply && request.Answer != config.TruncateIgnore:
		return nil, fmt.Errorf(`%w: say "answer": "apply" or "ignore"`, httpapi.ErrBadRequest)
	case verb == "resolve":
		return request, m.Resolve(ctx, tables, request.Answer == config.TruncateApply)
	}
	return nil, fmt.Errorf("%w: the verbs are pause, resume, sync, reload, resolve and verify", httpapi.ErrNotFound)
}
