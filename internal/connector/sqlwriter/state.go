package sqlwriter

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// formatVersion is that of the tables of state.
const formatVersion = 1

// StateTables names the tables of state that every dialect has.
var StateTables = []string{"pipelines", "records", "owners", "format"}

var stateColumns = map[string]string{
	"pipelines": "pipeline NAME, epoch INT8 NOT NULL, log_position BLOB, PRIMARY KEY (pipeline)",
	"records":   "pipeline NAME, digest NAME, name BLOB, content BLOB, PRIMARY KEY (pipeline, digest)",
	"owners":    "digest NAME, schema_name NAME, table_name NAME, pipeline NAME, mark NAME, PRIMARY KEY (digest)",
	"journal":   "pipeline NAME, subject NAME, operation NAME, progress BLOB, PRIMARY KEY (pipeline, subject, operation)",
	"format":    "version INT8 NOT NULL, PRIMARY KEY (version)",
}

// own returns the name of one of Logwake's tables.
func (s *session) own(name string) change.TableName {
	if s.traits.Flat {
		return change.TableName{Name: connector.OwnPrefix + "_" + name}
	}
	return change.TableName{Schema: connector.OwnPrefix, Name: name}
}

func (s *session) state(name string) string { return s.Ref(s.own(name)) }

func (s *session) mine() string { return "pipeline = " + s.Literal(s.pipeline) }

func (s *session) blob(text string) string { return fmt.Sprintf(s.BlobLiteral, text) }

func unhex(digits string) string {
	decoded, _ := hex.DecodeString(digits)
	return string(decoded)
}

// hasState reports whether the tables of state are complete. The format's row is the last thing made.
func (s *session) hasState(ctx context.Context) (bool, error) {
	if table, err := s.Describe(ctx, s.own("format")); table == nil {
		return false, err
	}
	rows, err := Strings(ctx, s, "SELECT version FROM %s ORDER BY version DESC", s.state("format"))
	if len(rows) == 0 {
		return false, err
	}
	if version, _ := strconv.Atoi(rows[0][0]); version > formatVersion {
		return false, &connector.Problem{
			Severity: connector.Stop,
			Cause:    fmt.Sprintf("a newer Logwake wrote the destination: its state has format %d, and this one knows %d", version, formatVersion),
			Remedy:   "upgrade Logwake",
		}
	}
	return true, nil
}

func (s *session) createState(ctx context.Context) error {
	if err := s.Provide(ctx, s.own("").Schema, nil); err != nil {
		return err
	}
	tables := StateTables
	if s.traits.ImmediateDDL {
		tables = append([]string{"journal"}, tables...)
	}
	if s.begin(); s.TakeTurn != "" {
		s.Defer(s.TakeTurn)
	}
	types := strings.NewReplacer("NAME", s.NameType+" NOT NULL", "BLOB", s.BlobType+" NOT NULL", "INT8", "bigint")
	for _, table := range tables {
		s.Defer(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) %s", s.state(table), types.Replace(stateColumns[table]), s.TableOptions))
	}
	s.Defer(fmt.Sprintf("INSERT INTO %[1]s SELECT v FROM (SELECT %[2]d AS v) s WHERE NOT EXISTS (SELECT 1 FROM %[1]s)", s.state("format"), formatVersion))
	if err := s.commit(ctx); err != nil || s.EndTurn == "" {
		return err
	}
	return s.run(ctx, s.EndTurn)
}

// takeOver starts a new epoch, in which no earlier Writer can commit.
func (s *session) takeOver(ctx context.Context) (state connector.State, err error) {
	s.epoch = -1 // it writes, though it has no epoch yet
	exists, err := s.hasState(ctx)
	if err == nil && !exists {
		err = s.createState(ctx)
	}
	if err == nil {
		err = s.Seize(ctx, "writer of "+s.pipeline)
	}
	if err != nil {
		return state, err
	}
	s.begin()
	found, err := s.Exec(ctx, fmt.Sprintf("UPDATE %s SET epoch = epoch + 1 WHERE %s", s.state("pipelines"), s.mine()))
	if err != nil {
		return state, err
	}
	if found == 0 {
		s.Defer(fmt.Sprintf("INSERT INTO %s VALUES (%s, 1, %s)", s.state("pipelines"), s.Literal(s.pipeline), s.blob("")))
	}
	if s.epoch, err = s.readEpoch(ctx); err != nil {
		return state, err
	}
	if state, err = s.readState(ctx); err != nil {
		return state, err
	}
	return state, s.commit(ctx)
}

func (s *session) readEpoch(ctx context.Context) (int64, error) {
	rows, err := Strings(ctx, s, "SELECT epoch FROM %s WHERE %s", s.state("pipelines"), s.mine())
	if len(rows) == 0 {
		return 0, err
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}

// checkEpoch returns ErrTaken if a later Writer has opened the pipeline.
func (s *session) checkEpoch(ctx context.Context) error {
	epoch, err := s.readEpoch(ctx)
	if err == nil && epoch != s.epoch {
		return connector.ErrTaken
	}
	return err
}

// readState reads in one statement, so that the position and the records are of one commit.
func (s *session) readState(ctx context.Context) (connector.State, error) {
	inHex := func(column string) string { return fmt.Sprintf(s.Hex, column) }
	rows, err := Strings(ctx, s, "SELECT 0, '', %[1]s FROM %[2]s WHERE %[3]s UNION ALL SELECT 1, %[4]s, %[5]s FROM %[6]s WHERE %[3]s",
		inHex("log_position"), s.state("pipelines"), s.mine(), inHex("name"), inHex("content"), s.state("records"))
	state := connector.State{Records: map[string]string{}}
	for _, row := range rows {
		if row[0] == "0" {
			state.Position = change.Position(unhex(row[2]))
		} else {
			state.Records[unhex(row[1])] = unhex(row[2])
		}
	}
	return state, err
}

// writeState stores the state if the epoch stands. The row that it locks keeps a later Writer waiting.
func (s *session) writeState(ctx context.Context, state connector.State) error {
	for name, content := range state.Records {
		digest := s.Literal(Digest(name))
		s.Defer(fmt.Sprintf("DELETE FROM %s WHERE %s AND digest = %s", s.state("records"), s.mine(), digest))
		if content != "" {
			s.Defer(fmt.Sprintf("INSERT INTO %s VALUES (%s, %s, %s, %s)", s.state("records"), s.Literal(s.pipeline), digest, s.blob(name), s.blob(content)))
		}
	}
	found, err := s.Exec(ctx, fmt.Sprintf("UPDATE %s SET log_position = %s WHERE %s AND epoch = %d",
		s.state("pipelines"), s.blob(string(state.Position)), s.mine(), s.epoch))
	if err == nil && found == 0 {
		return connector.ErrTaken
	}
	return err
}
