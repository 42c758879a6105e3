package cli

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"logwake/internal/alert"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/duck"
	"logwake/internal/model"
	"logwake/internal/pipeline"
	"logwake/internal/status"
)

// process is a config put together: one DuckDB, and a pipeline for each entry.
type process struct {
	connectors Connectors
	config     *config.Config
	terminal   *terminal
	logger     *slog.Logger
	webhook    *alert.Webhook // nil if there is none
	db         *duck.DB
	storeDB    *duck.DB // for models, whose inputs no query may see
	pipelines  []*member
}

// member is one pipeline with its two ends.
type member struct {
	*pipeline.Pipeline
	config  *config.Pipeline
	source  connector.Source
	writer  connector.Writer
	replica Replica // the writer, if it is one
	catalog string
}

// Catalog implements query.Pipeline.
func (m *member) Catalog() string { return m.catalog }

type purpose int

const (
	toFollow purpose = iota
	toRunOnce
	toLook
)

// assemble connects to nothing and makes no file.
func assemble(connectors Connectors, settings *config.Config, logFormat string, purpose purpose) (*process, error) {
	p := &process{connectors: connectors, config: settings, terminal: &terminal{}}
	p.logger = newLogger(p.terminal, logFormat, settings.Redact)
	budget := divideMemory(settings.Server.Memory, len(settings.Pipelines))
	debug.SetMemoryLimit(budget.goHeap)
	debug.SetGCPercent(50) // rows hold no pointers, so collecting costs less than touching new memory

	options := duck.Options{MemoryLimit: budget.duckDB, SpillDir: settings.Server.DataDir}
	for _, entry := range settings.Pipelines {
		if path := replicaPath(entry); path != duck.Memory && path != "" {
			options.Files = append(options.Files, path)
		}
	}
	stores := duck.Options{SpillDir: filepath.Join(settings.Server.DataDir, "models")}
	for _, entry := range settings.Pipelines {
		if stores.Files = append(stores.Files, p.storePath(entry)); len(entry.Models) > 0 {
			stores.MemoryLimit = budget.duckDB / 2
		}
	}
	options.MemoryLimit -= stores.MemoryLimit
	var err error
	if p.db, err = duck.Open(options); err != nil {
		return nil, err
	}
	if p.storeDB = p.db; stores.MemoryLimit > 0 {
		if p.storeDB, err = duck.Open(stores); err != nil {
			return nil, err
		}
	}
	if settings.Alerts.Webhook != "" {
		p.webhook = alert.NewWebhook(settings.Alerts.Webhook, p.logger)
	}
	for _, entry := range settings.Pipelines {
		m, err := p.assemblePipeline(entry, logFormat, purpose, budget)
		if err != nil {
			p.close()
			return nil, wrongCall{p.redact(err)}
		}
		p.pipelines = append(p.pipelines, m)
	}
	return p, nil
}

func (p *process) assemblePipeline(entry *config.Pipeline, logFormat string, purpose purpose, budget memoryBudget) (_ *member, err error) {
	m, path, logger := &member{config: entry}, replicaPath(entry), p.logger
	if len(p.config.Pipelines) > 1 || logFormat == "json" {
		logger = logger.With("pipeline", entry.Name)
	}
	if path != "" {
		m.replica = p.connectors.Replica(p.db, path, entry.Name, purpose == toLook && path != duck.Memory)
		m.writer = m.replica
	} else if m.writer, err = p.connectors.Destinations.Open(entry.To, connector.WriterOptions{Pipeline: entry.Name, Logger: logger}); err != nil {
		return nil, err
	}
	var siblings []string
	for _, other := range p.config.Pipelines {
		if other != entry {
			siblings = append(siblings, other.Name)
		}
	}
	m.source, err = p.connectors.Sources.Open(entry.From, connector.SourceOptions{
		Pipeline: entry.Name, Siblings: siblings, Home: home(entry), Slot: entry.Slot, Publication: entry.Publication,
		Temporary: path == duck.Memory, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	m.Pipeline = pipeline.New(entry, m.source, m.writer, pipeline.Options{
		Once: purpose == toRunOnce, Temporary: path == duck.Memory, BatchBytes: budget.batch, DB: p.db, SpillDir: p.config.Server.DataDir,
		Store:  p.store(entry),
		Source: config.Describe(entry.From), Destination: config.Describe(cmp.Or(entry.To, "memory:")), Logger: logger,
		Notify: func(raised status.Alert) {
			if raised.Message = p.config.Redact(raised.Message); p.webhook != nil {
				p.webhook.Send(entry.Name, raised)
			}
		},
	})
	return m, nil
}

// storePath names the file of a pipeline's local store.
func (p *process) storePath(entry *config.Pipeline) string {
	sum := sha256.Sum256([]byte(home(entry)))
	return filepath.Join(p.config.Server.DataDir, fmt.Sprintf("%s-%x.models", strings.ToLower(entry.Name), sum[:4]))
}

func (p *process) store(entry *config.Pipeline) *model.Store {
	path := p.storePath(entry)
	return model.NewStore(p.storeDB, path, p.connectors.Replica(p.storeDB, path, entry.Name, false))
}

// replicaPath returns where a pipeline's DuckDB replica is, or "" if it has another destination.
func replicaPath(entry *config.Pipeline) string {
	if entry.To == "" || entry.To == "memory:" {
		return duck.Memory
	}
	if path, isFile := strings.CutPrefix(entry.To, "duckdb:"); isFile {
		return path
	}
	return ""
}

// home names a pipeline's destination, in the same way for every process that delivers there.
func home(entry *config.Pipeline) string {
	if !entry.ToReplica() {
		return config.Locate(entry.To)
	}
	host, _ := os.Hostname()
	return host + ":" + cmp.Or(replicaPath(entry), entry.To)
}

func (p *process) close() {
	for _, m := range p.pipelines {
		m.Close()
		m.writer.Close()
		m.source.Close()
	}
	if p.db.Close(); p.storeDB != p.db {
		p.storeDB.Close()
	}
	if p.webhook != nil {
		p.webhook.Close()
	}
}

func (p *process) redact(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(p.config.Redact(err.Error()))
}

// memoryBudget divides what the process may use. The rest is for the program itself, and for what
// DuckDB allocates beyond its limit.
type memoryBudget struct {
	duckDB, goHeap int64
	batch          int
}

func divideMemory(total int64, pipelines int) memoryBudget {
	if total == 0 {
		machine, _ := memlimit.FromSystem()
		if container, err := memlimit.FromCgroup(); err == nil {
			machine = min(machine, container)
		}
		total = max(int64(machine/4), 512<<20)
	}
	return memoryBudget{duckDB: total * 40 / 100, goHeap: total * 25 / 100, batch: int(min(64<<20, total/32/int64(pipelines)))}
}
