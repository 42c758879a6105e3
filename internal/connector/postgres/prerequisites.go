package postgres

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"logwake/internal/connector"
)

// plan is a Source's Handle. It is part of the stored state.
type plan struct {
	Slot            string `json:"slot"`
	Publication     string `json:"publication"`
	MadeSlot        bool   `json:"made_slot"`
	MadePublication bool   `json:"made_publication"`
}

const ownersRoute = "have the tables' owner run CREATE PUBLICATION logwake FOR TABLE ... WITH (publish_via_partition_root = true);\n" +
	"and set `publication: logwake` in logwake.yaml"

// facts is a row of factsQuery.
type facts struct {
	WALLevel, SynchronousStandbys, Service, Database string
	Standby, MayCreate, Uncapped, Feedback           bool
	FreeSlots, MaxSlots                              int
	Slot                                             *struct {
		Plugin, Database string
		Active, TwoPhase bool
	}
	HasPublication bool
	Abandoned      []struct {
		Name, Database string
		Bytes          uint64
	}
}

const factsQuery = `SELECT json_build_object(
	'wallevel', current_setting('wal_level'), 'synchronousstandbys', current_setting('synchronous_standby_names'),
	'service', (SELECT min(rolname) FROM pg_roles WHERE rolname IN ('rds_replication', 'cloudsqlsuperuser', 'azure_pg_admin')),
	'database', current_database(), 'standby', pg_is_in_recovery(), 'feedback', current_setting('hot_standby_feedback')::bool,
	'maycreate', has_database_privilege(current_database(), 'CREATE'),
	'uncapped', current_setting('max_slot_wal_keep_size') = '-1',
	'maxslots', current_setting('max_replication_slots')::int,
	'freeslots', current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
	'slot', (SELECT json_build_object('plugin', plugin, 'database', database, 'active', active, 'twophase', two_phase)
		FROM pg_replication_slots WHERE slot_name = $1),
	'haspublication', EXISTS (SELECT FROM pg_publication WHERE pubname = $2),
	'abandoned', (SELECT json_agg(json_build_object('name', slot_name, 'database', database, 'bytes', greatest(` + readableLSN + ` - restart_lsn, 0)))
		FROM pg_replication_slots WHERE starts_with(slot_name, '` + namePrefix + `') AND NOT active AND NOT temporary AND slot_name <> $1))`

// Plan implements connector.Log.
func (s *Source) Plan(ctx context.Context, stored connector.Handle) (connector.Handle, []*connector.Problem, error) {
	c := &checker{Source: s, next: plan{
		Slot: cmp.Or(s.options.Slot, s.name), MadeSlot: s.options.Slot == "",
		Publication: cmp.Or(s.options.Publication, s.name), MadePublication: s.options.Publication == "",
	}}
	if stored != "" {
		if err := c.resume(stored); err != nil {
			return "", nil, err
		}
	}
	if err := s.pool.QueryRow(ctx, factsQuery, c.next.Slot, c.next.Publication).Scan(&c.facts); err != nil {
		return "", nil, err
	}
	c.next.MadeSlot = c.next.MadeSlot || c.Slot == nil
	c.next.MadePublication = c.next.MadePublication || stored == "" && !c.HasPublication
	s.plan.Store(&c.next)

	c.checkServer()
	if err := c.checkReplication(ctx); err != nil {
		return "", nil, err
	}
	c.checkSlot(stored == "")
	c.checkPublication()
	c.advise()
	handle, err := json.Marshal(c.next)
	return connector.Handle(handle), c.problems, err
}

type checker struct {
	*Source
	facts
	next     plan
	problems []*connector.Problem
}

func (c *checker) report(severity connector.Severity, cause, remedy string) {
	c.problems = append(c.problems, &connector.Problem{Severity: severity, Cause: cause, Remedy: remedy})
}

// resume keeps to what an earlier run used: taking other names would abandon its slot.
func (c *checker) resume(stored connector.Handle) error {
	if err := json.Unmarshal([]byte(stored), &c.next); err != nil {
		return err
	}
	if cmp.Or(c.options.Slot, c.next.Slot) != c.next.Slot || cmp.Or(c.options.Publication, c.next.Publication) != c.next.Publication {
		c.report(connector.Blocker,
			fmt.Sprintf("the pipeline began with the slot %s and the publication %s, and the config names others", c.next.Slot, c.next.Publication),
			"put those names back; or run `logwake drop`, after which the next run reloads")
	}
	return nil
}

// setting words the remedy for a server setting. Managed services refuse ALTER SYSTEM.
func (c *checker) setting(name, value string, restart bool) string {
	then := " SELECT pg_reload_conf();"
	if restart {
		then = " then restart the server"
	}
	if c.Service == "" {
		return fmt.Sprintf("ALTER SYSTEM SET %s = %s;%s", name, literal(value), then)
	}
	if name == "wal_level" {
		switch c.Service {
		case "rds_replication":
			name, value = "rds.logical_replication", "1"
		case "cloudsqlsuperuser":
			name, value = "cloudsql.logical_decoding", "on"
		}
	}
	remedy := fmt.Sprintf("set %s to %s among the service's parameters", name, value)
	if restart {
		remedy += "," + then
	}
	return remedy
}

func (c *checker) checkServer() {
	if c.WALLevel != "logical" {
		c.report(connector.Blocker, "wal_level is "+c.WALLevel+", so the log does not hold row changes", c.setting("wal_level", "logical", true))
	}
	if c.Standby && c.server.Load().version < 160000 {
		c.report(connector.Blocker, "the source is a standby, whose log can be decoded only from PostgreSQL 16 on", "connect to the primary")
	}
}

// checkReplication tries it, because managed services grant the right in ways of their own.
func (c *checker) checkReplication(ctx context.Context) error {
	conn, err := c.connect(ctx, true)
	switch sqlState(err) {
	case insufficientPrivilege:
		remedy := "ALTER ROLE %s REPLICATION;"
		if c.Service == "rds_replication" {
			remedy = "GRANT rds_replication TO %s;"
		}
		c.report(connector.Blocker, "the user may not replicate", fmt.Sprintf(remedy, ident(c.config.User)))
	case tooManyConnections:
		c.report(connector.Blocker, "the server has no WAL sender free", c.setting("max_wal_senders", "20", true))
	default:
		if err != nil {
			return c.explainConnect(err)
		}
		hangUp(conn)
	}
	return nil
}

func (c *checker) checkSlot(first bool) {
	switch slot := c.Slot; {
	case slot == nil:
		if c.FreeSlots <= 0 {
			c.report(connector.Blocker, fmt.Sprintf("no replication slot is free: all %d are taken", c.MaxSlots),
				"drop one that is unused (see pg_replication_slots), or\n"+c.setting("max_replication_slots", fmt.Sprint(c.MaxSlots+4), true))
		}
	case slot.Plugin != "pgoutput" || slot.Database != c.Database || slot.TwoPhase:
		c.report(connector.Blocker, fmt.Sprintf("the slot %s is not a pgoutput slot of this database, without two-phase decoding", c.next.Slot),
			"name another slot, or leave `slot` out")
	case slot.Active && first:
		c.report(connector.Blocker, fmt.Sprintf("another reader is using the slot %s", c.next.Slot), "stop it, or name another slot with `slot:`")
	}
}

func (c *checker) checkPublication() {
	switch {
	case c.Standby && c.next.MadePublication:
		c.report(connector.Blocker, "a publication cannot be made on a standby", "on the primary, "+ownersRoute)
	case !c.HasPublication && !c.next.MadePublication:
		c.report(connector.Blocker, "the publication "+c.next.Publication+" is gone", "have its owner make it again; the tables are then reloaded")
	case !c.HasPublication && !c.MayCreate:
		c.report(connector.Blocker, "the user may not make a publication",
			fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;\nor %s", ident(c.Database), ident(c.config.User), ownersRoute))
	}
}

// safeMinors are the first releases that lose no changes of a table added to a publication under writes.
var safeMinors = map[int]int{14: 18, 15: 13, 16: 9, 17: 5}

func (c *checker) advise() {
	if c.Uncapped && !c.temporary() {
		c.report(connector.Warning, "the server puts no cap on the WAL that a slot holds: if Logwake stays stopped, its disk fills",
			c.setting("max_slot_wal_keep_size", "10GB", false))
	}
	if strings.Contains(c.SynchronousStandbys, "*") {
		c.report(connector.Warning, "synchronous_standby_names has *, so the application's commits may wait for Logwake",
			"list the real standbys by name in synchronous_standby_names")
	}
	if c.Standby && !c.Feedback {
		c.report(connector.Warning, "hot_standby_feedback is off, so vacuum on the primary can invalidate the slot", c.setting("hot_standby_feedback", "on", false))
	}
	if version := c.server.Load().version; version%10000 < safeMinors[version/10000] {
		c.report(connector.Warning, "this minor release can lose changes to a table that is added to a publication while it is being written",
			fmt.Sprintf("upgrade to PostgreSQL %d.%d or later", version/10000, safeMinors[version/10000]))
	}
	for _, slot := range c.Abandoned {
		if slices.ContainsFunc(c.options.Siblings, func(name string) bool { return strings.HasPrefix(slot.Name, pipelinePrefix(name)) }) {
			continue
		}
		c.report(connector.Warning,
			fmt.Sprintf("the Logwake slot %s, of the database %s, is not in use and holds %s of WAL", slot.Name, slot.Database, humanize.Bytes(slot.Bytes)),
			"if its pipeline is gone for good: logwake drop SOURCE --slot "+slot.Name)
	}
}

// temporary reports whether the slot lasts only as long as its connection.
func (s *Source) temporary() bool { return s.options.Temporary && s.options.Slot == "" }
