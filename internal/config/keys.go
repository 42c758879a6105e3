package config

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	leastMemory   = 256 * humanize.MByte
	maxIdentifier = 63 // PostgreSQL cuts longer names short
)

var (
	pipelineName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	slotName     = regexp.MustCompile(`^[a-z0-9_]+$`)
)

func (d *decoder) decode(root *node) (*Config, error) {
	c := &Config{Server: Server{HTTP: "127.0.0.1:8090", DataDir: d.path(".logwake")}}
	d.section(field{"the file", 1, root}, keys{
		"server":    d.subsection(d.serverKeys(&c.Server)),
		"alerts":    d.subsection(keys{"webhook": d.endpoint("webhook", &c.Alerts.Webhook, d.parseWebhook)}),
		"pipelines": func(f field) { c.Pipelines = d.pipelines(f) },
	})
	if len(c.Pipelines) == 0 && len(d.found) == 0 {
		d.add(1, "there is no pipeline; the least is pipelines: {shop: {from: %q}}", sourceForms)
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	c.secrets = d.secrets
	return c, nil
}

func (d *decoder) serverKeys(s *Server) keys {
	accessKeys := func(target *[]string) func(field) {
		return each(d.value(func(key string) error {
			d.secrets.add(key)
			*target = append(*target, key)
			return nil
		}))
	}
	return keys{
		"http": d.value(s.SetHTTP),
		"keys": d.subsection(keys{"read": accessKeys(&s.Keys.Read), "write": accessKeys(&s.Keys.Write)}),
		"tls": d.offOr("{cert: FILE, key: FILE}", func() { s.TLS.Off = true }, func(f field) {
			d.section(f, keys{"cert": d.pathInto(&s.TLS.Cert), "key": d.pathInto(&s.TLS.Key)})
			if f.value.find("cert") < 0 || f.value.find("key") < 0 {
				d.add(f.line, "tls needs both cert and key")
			}
		}),
		"data_dir": d.pathInto(&s.DataDir),
		"memory":   into(d, &s.Memory, parseMemory),
	}
}

func parseMemory(text string) (int64, error) {
	size, err := parseSize(text)
	if err == nil && size < leastMemory {
		err = errors.New("allow at least 256MB")
	}
	return size, err
}

func (d *decoder) pipelines(f field) []*Pipeline {
	var all []*Pipeline
	for _, entry := range d.entries(f) {
		if !pipelineName.MatchString(entry.key) {
			d.add(entry.line, "the pipeline name %s may hold only letters, digits, _ and -", quote(entry.key))
		}
		p := d.pipeline(entry)
		for _, earlier := range all {
			if strings.EqualFold(earlier.Name, p.Name) {
				d.add(entry.line, "the pipeline names %s and %s differ only in case", quote(earlier.Name), quote(p.Name))
			}
			if shareSlot(earlier, p) {
				d.add(entry.line, "the pipelines %s and %s name the same slot on one server; give each its own", quote(earlier.Name), quote(p.Name))
			}
		}
		all = append(all, p)
	}
	return all
}

// shareSlot ignores the database, since a slot's name is unique in the whole server.
func shareSlot(p, q *Pipeline) bool {
	if p.Slot == "" || p.Slot != q.Slot {
		return false
	}
	first, firstErr := parseAddress(p.From)
	second, secondErr := parseAddress(q.From)
	return firstErr == nil && secondErr == nil && first.server() == second.server()
}

func (d *decoder) pipeline(f field) *Pipeline {
	p := &Pipeline{Name: f.key, Enabled: true, ReadyLag: 2 * time.Second, ChunkRows: 500_000, OnGap: OnGapReload, OnSchemaChange: SchemaFollow}
	p.Batch.MaxChanges = 200_000
	wal := &p.RetainedWAL
	wal.Warn, wal.Critical = 1*humanize.GByte, 5*humanize.GByte

	f.key = "pipeline " + quote(p.Name)
	d.section(f, keys{
		"from":      d.endpoint("the source", &p.From, d.parseSource),
		"to":        d.endpoint("the destination", &p.To, d.parseDestination),
		"enabled":   into(d, &p.Enabled, parseSwitch),
		"schedule":  into(d, &p.Schedule, parseSchedule),
		"ready_lag": into(d, &p.ReadyLag, parsePositiveDuration),
		"batch": d.subsection(keys{
			"max_changes": into(d, &p.Batch.MaxChanges, parseCount),
			"max_age":     into(d, &p.Batch.MaxAge, parseDuration),
		}),
		"chunk_rows":       into(d, &p.ChunkRows, parseCount),
		"slot":             into(d, &p.Slot, parseSlot),
		"publication":      into(d, &p.Publication, parsePublication),
		"on_gap":           into(d, &p.OnGap, oneOf(OnGapReload, OnGapStop)),
		"on_schema_change": into(d, &p.OnSchemaChange, oneOf(SchemaFollow, SchemaHold)),
		"retained_wal": func(f field) {
			d.section(f, keys{
				"warn":     into(d, &wal.Warn, parseSize),
				"critical": into(d, &wal.Critical, parseSize),
				"limit":    into(d, &wal.Limit, parseSize),
			})
			if wal.Warn > wal.Critical {
				d.add(f.line, "retained_wal: warn is above critical; their defaults are 1GB and 5GB")
			}
		},
		"verify": d.offOr("{every: 24h, repair: true}", func() {}, func(f field) {
			p.Verify.Every, p.Verify.Repair = 24*time.Hour, true
			d.section(f, keys{
				"every":  into(d, &p.Verify.Every, parsePositiveDuration),
				"repair": into(d, &p.Verify.Repair, parseSwitch),
			})
		}),
		"tables": func(f field) { d.tables(f, p) },
		"models": func(f field) { p.Models = d.models(f) },
	})
	if f.value.shape != scalar && f.value.shape != list && f.value.find("from") < 0 {
		d.add(f.line, `%s needs "from", the URL of its source`, f.key)
	}
	if p.Slot != "" && f.value.find("to") < 0 {
		d.add(f.line, `%s has no "to", so it is a trial on a temporary slot: add "to" or remove "slot"`, f.key)
	}
	return p
}

func parseSlot(name string) (string, error) {
	if !slotName.MatchString(name) || len(name) > maxIdentifier {
		return "", errors.New("PostgreSQL allows up to 63 lower-case letters, digits and underscores")
	}
	return name, nil
}

func parsePublication(name string) (string, error) {
	if len(name) > maxIdentifier {
		return "", errors.New("PostgreSQL allows up to 63 bytes")
	}
	return name, nil
}
