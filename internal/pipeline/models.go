package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/model"
	"logwake/internal/status"
)

// A model is a table of the pipeline like any other, named with no schema. One that works row by row
// reads its source table itself, and its query is the last step of its shape. Any other is stored: each
// source table that it reads is a table too, whose destination is the local store.

// modelChoice is one model, being chosen.
type modelChoice struct {
	config.Model
	*choice
	query   *model.Query
	sources []modelInput // by the query's inputs
	read    bool         // by another model
	visited bool
}

// modelInput is a selected table, or else another model.
type modelInput struct {
	table *connector.Listing
	model *modelChoice
}

func inputName(table change.TableName) change.TableName {
	return change.TableName{Schema: status.InputPrefix + table.Schema, Name: table.Name}
}

// resolveModels finds what each model reads.
func (p *Pipeline) resolveModels(selected []*connector.Listing) (models []*modelChoice) {
	for _, m := range p.config.Models {
		models = append(models, &modelChoice{Model: m, choice: &choice{name: change.TableName{Name: m.Name}, table: &change.Table{}}})
	}
	for _, m := range models {
		var err error
		if m.query, err = model.Parse(p.planner, m.SQL); err != nil {
			m.misconfigured("its query cannot be used: "+err.Error(), "write one SELECT, in DuckDB's SQL, whose result depends only on the pipeline's tables")
			m.query = &model.Query{}
		}
		for _, name := range m.query.Inputs {
			m.sources = append(m.sources, m.resolve(name, selected, models))
		}
	}
	return models
}

// resolve takes a bare name for another model before a table, and for a table before the model itself.
func (m *modelChoice) resolve(name []string, selected []*connector.Listing, models []*modelChoice) modelInput {
	var found []modelInput
	var known []string
	for _, listing := range selected {
		table := listing.Scanned.Name
		if known = append(known, table.Name); slices.EqualFunc(name, []string{table.Schema, table.Name}[max(2-len(name), 0):], strings.EqualFold) {
			found = append(found, modelInput{table: listing})
		}
	}
	for _, other := range models {
		if known = append(known, other.Name); len(name) == 1 && strings.EqualFold(other.Name, name[0]) && (other != m || found == nil) {
			other.read, found = true, []modelInput{{model: other}}
		}
	}
	written := strings.Join(name, ".")
	if exact := slices.DeleteFunc(slices.Clone(found), func(in modelInput) bool {
		return in.table != nil && !strings.HasSuffix(in.table.Scanned.Name.String(), written)
	}); len(exact) == 1 {
		return exact[0]
	}
	switch len(found) {
	case 0:
		m.problems = append(m.problems, misspelt("it reads "+written+", which is not one of the pipeline's tables or models", written, known))
		return modelInput{}
	case 1:
	default:
		m.misconfigured(fmt.Sprintf("it reads %s, which could be %s or %s", written, found[0].table.Scanned.Name, found[1].table.Scanned.Name), "write the schema too")
	}
	return found[0]
}

// readBy reports whether any model reads a table, or once did: one that is renamed or swapped out
// is still the one that the model was there to mask.
func readBy(models []*modelChoice, listing *connector.Listing, st *state) bool {
	return slices.ContainsFunc(models, func(m *modelChoice) bool {
		t := st.tables[m.name]
		return slices.Contains(m.sources, modelInput{table: listing}) || t != nil && slices.Contains(t.ReadIDs, listing.Scanned.ID)
	})
}

func (s *session) forgetDroppedInputs(listings []*connector.Listing, choices []*choice) {
	for _, c := range choices {
		t := s.tables[c.name]
		t.ReadIDs = slices.DeleteFunc(t.ReadIDs, func(id string) bool {
			return !slices.Contains(c.readIDs, id) && !slices.ContainsFunc(listings, func(l *connector.Listing) bool { return l.Scanned.ID == id })
		})
	}
}

// modelChooser turns models into choices, each after those that it reads.
type modelChooser struct {
	*Pipeline
	st     *state
	tables map[*connector.Listing]*choice // as they are read
	inputs map[*connector.Listing]*choice
	chosen []*choice
}

func (mc *modelChooser) choose(m *modelChoice, readers []*modelChoice) {
	if i := slices.Index(readers, m); i >= 0 {
		var names []string
		for _, link := range slices.Concat(readers[i:], []*modelChoice{m}) {
			names = append(names, link.Name)
		}
		m.misconfigured("it reads itself: "+strings.Join(names, " reads "), "break the cycle")
		return
	} else if m.visited {
		return
	}
	m.visited = true
	schema := "main"
	var inputs []*change.Table
	for _, in := range slices.Backward(m.sources) {
		from := mc.tables[in.table]
		if in.model != nil {
			mc.choose(in.model, append(readers, m))
			from = in.model.choice
		}
		if from == nil {
			continue
		}
		if schema, m.readIDs = from.asked.Schema, append(m.readIDs, from.table.ID); from.obstacle() != nil || from.shape == nil {
			cause := cmp.Or(from.obstacle(), &connector.Problem{Cause: "it is part of a cycle"})
			m.report(connector.Hold, fmt.Sprintf("it reads %s, which cannot be copied: %s", from.name, cause.Cause), cause.Remedy)
			continue
		}
		inputs = slices.Insert(inputs, 0, mc.inStore(from))
		m.noteBlindness(from)
	}
	m.rule = mc.config.ModelRule(m.Model, schema)
	m.asked, m.policy = m.rule.As, policy{Query: m.SQL, History: m.rule.History.On, Only: m.rule.History.Only}
	if m.obstacle() == nil {
		mc.plan(m, inputs)
	}
	if t := mc.st.tables[m.name]; t != nil && t.Policy.Query == m.SQL && t.Copy != nil {
		m.blameSource(0)
	}
	mc.chosen = append(mc.chosen, m.choice)
}

func (m *modelChoice) noteBlindness(input *choice) {
	if input.rule.Mode == config.ModeIncremental && (input.rule.DetectDeletes == 0 || len(input.table.Key) == 0) {
		m.report(connector.Warning, fmt.Sprintf("its input %s is incremental and cannot see deletes, so deleted rows stay in it", input.name),
			"set `detect_deletes` on that table, which needs a key; or give it the mode cdc or full")
	}
}

// inStore describes a choice's rows as the store has them.
func (mc *modelChooser) inStore(c *choice) *change.Table {
	return describeIn(storeTraits, c.shape.Out, c.name, policy{})
}

func (mc *modelChooser) plan(m *modelChoice, inputs []*change.Table) {
	plan, err := m.query.Plan(inputs, m.rule.Key)
	if err != nil {
		m.misconfigured("its query cannot be used: "+err.Error(), "mend the query, or the model's `key`")
		return
	}
	if m.rule.DetectDeletes > 0 {
		m.report(connector.Warning, "delete detection is skipped: a model takes its deletes from its inputs", "set `detect_deletes` on those")
	}
	m.policy.Local = m.rule.Deliver != nil && !*m.rule.Deliver
	only, t := mc.tables[m.sources[0].table], mc.st.tables[m.name]
	switch needsCopy := t != nil && t.NeedsCopy == plan.Out.ID; {
	case plan.Projection != nil && only != nil && only.rule.Mode == config.ModeCDC && !m.read && !m.policy.Local && !needsCopy &&
		slices.Equal(columnNamesOf(inputs[0].Columns), columnNamesOf(only.shape.Out.Columns)):
		m.listing, m.table, m.excluded, m.policy.Rules = only.listing, only.table, only.excluded, only.policy.Rules
		m.policy.Key, m.policy.Projection = nil, plan.Projection
		m.way = "it runs row by row, with no copy of its input"
	case plan.Untraced == "":
		m.way = "it keeps its inputs in the local store, and recomputes the keys that changes touch"
	default:
		m.way = "it keeps its inputs in the local store, and is recomputed whole at each change, since " + plan.Untraced
	}
	if m.policy.Projection == nil {
		m.table, m.plan, m.policy.Stored = plan.Out, plan, plan.Out.ID
		for _, in := range m.sources {
			m.inputs = append(m.inputs, mc.stored(in))
		}
	}
	if m.policy.Local {
		m.policy.History, m.policy.Only, m.rule.Deletes, m.asked = false, false, config.DeletesHard, model.Name(m.name)
	}
	m.shape = mc.planner.New(m.table, m.policy.Rules)
	mc.chooseDeletes(m.choice)
}

// stored names the table that keeps an input in the store.
func (mc *modelChooser) stored(in modelInput) change.TableName {
	if in.model != nil {
		return in.model.name
	}
	if mc.inputs[in.table] == nil {
		c := new(*mc.tables[in.table])
		c.name = inputName(c.name)
		c.asked, c.problems = model.Name(c.name), slices.Clone(c.problems)
		c.policy = policy{Rules: c.policy.Rules, Mode: c.policy.Mode, Cursor: c.policy.Cursor, Local: true}
		c.policy.Key, c.rule.Truncate, c.rule.History = nil, config.TruncateApply, config.History{}
		if len(c.table.Key) == 0 && c.policy.Mode != "" {
			c.policy.Key = mc.tables[in.table].policy.Key // a view's
		}
		c.shape = mc.planner.New(c.table, c.policy.Rules)
		mc.inputs[in.table], mc.chosen = c, append(mc.chosen, c)
	}
	return mc.inputs[in.table].name
}
