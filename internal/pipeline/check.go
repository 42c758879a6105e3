package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
)

// Findings is the result of a Check.
type Findings struct {
	// Problems has every problem found. Any Blocker or Stop means that the pipeline must not be run.
	Problems []*connector.Problem
	// Names has the tables that can be copied, and Histories their histories, in the form by which the destination tells names apart.
	Names, Histories []change.TableName
	// Notes say how each model runs.
	Notes []string
	// Unreachable is set when a pipeline that has run before cannot reach one of its ends. It can wait.
	Unreachable error
}

func (f *Findings) add(err error) {
	if err == nil {
		return
	}
	problem, ok := errors.AsType[*connector.Problem](err)
	if !ok {
		problem = &connector.Problem{Cause: err.Error()}
	}
	f.Problems = append(f.Problems, problem)
}

// Check finds everything that stands in the pipeline's way, and changes nothing at either end.
func (p *Pipeline) Check(ctx context.Context) *Findings {
	findings := &Findings{}
	defer p.writer.Close()
	st, unreadable := readState(ctx, p.writer.State)
	if unreadable != nil {
		st = &state{tables: map[change.TableName]*table{}}
	}
	p.board.showTables(st)
	p.started = st.begun()
	if !p.config.Enabled {
		findings.add(unreadable)
		return findings
	}

	listings, problems, err := p.survey(ctx, st, unreadable == nil)
	if unreadable != nil && !errors.As(unreadable, new(*connector.Problem)) && err == nil && p.retainsLog(ctx) {
		p.started, findings.Unreachable = true, unreadable
		return findings
	}
	findings.add(unreadable)
	if _, isProblem := errors.AsType[*connector.Problem](err); err != nil && !isProblem && st.begun() {
		findings.Unreachable = err
		return findings
	} else if err != nil {
		findings.add(err)
		return findings
	}
	choices := p.choose(listings, st)
	findings.Problems = slices.Concat(findings.Problems, problems, p.checkEntries(listings, choices, st))
	if unreadable == nil {
		findings.add(p.checkPlaces(ctx, choices, st))
	}
	findings.Problems = append(findings.Problems, tableProblems(choices, st)...)
	for _, c := range choices {
		if c.way != "" && c.obstacle() == nil {
			findings.Notes = append(findings.Notes, c.title()+": "+c.way)
		}
		if c.obstacle() == nil && !c.policy.Local {
			if findings.Names = append(findings.Names, p.fold(c.as)); c.policy.History {
				findings.Histories = append(findings.Histories, p.fold(p.historyName(c.as)))
			}
		}
	}
	if len(findings.Names) == 0 && !st.begun() && !slices.ContainsFunc(findings.Problems, (*connector.Problem).Blocks) {
		findings.add(&connector.Problem{Cause: "there is no table that can be copied", Remedy: "check the database's name and the tables selected"})
	}
	// The config has turned the last table off, which is not the same as the source having none just now.
	if len(choices) == 0 && slices.ContainsFunc(listings, func(l *connector.Listing) bool {
		t := st.tables[l.Scanned.Name]
		return t != nil && (t.Retired == "" || st.header.Identity == "")
	}) {
		p.disable()
	}
	// A query that comes before the first session is told that these are loading, not that they do not exist.
	for _, c := range choices {
		if st.tables[c.name] == nil {
			st.tables[c.name] = &table{Name: c.name, As: c.as, Policy: c.policy, Load: &load{}}
		}
	}
	p.board.showTables(st)
	return findings
}

func (p *Pipeline) survey(ctx context.Context, st *state, readable bool) ([]*connector.Listing, []*connector.Problem, error) {
	header, problems, err := p.plan(ctx, st)
	if err == nil && readable {
		err = p.compareEnds(ctx, header)
	}
	if err != nil {
		return nil, nil, err
	}
	listings, err := p.source.Tables(ctx)
	return listings, problems, err
}

// identify makes sure that the source is the one in the state.
func (p *Pipeline) identify(ctx context.Context, st *state) (string, error) {
	identity, err := p.source.Identity(ctx)
	if was := st.header.Identity; err == nil && was != "" && was != identity {
		err = connector.DifferentSource(was, identity)
	}
	return identity, err
}

// plan returns the header to store. Its Handle is empty if no table needs the log.
func (p *Pipeline) plan(ctx context.Context, st *state) (next header, problems []*connector.Problem, err error) {
	next = st.header
	next.Version = stateVersion
	if next.Identity, err = p.identify(ctx, st); err != nil {
		return next, nil, err
	}
	var listings []*connector.Listing
	if p.config.Polls() {
		if listings, err = p.source.Tables(ctx); err != nil {
			return next, nil, err
		}
	}
	logged := p.needsLog(listings, st.header.Handle != "")
	if p.board.update(func() { p.board.unlogged = !logged }); !logged {
		next.Handle = ""
		p.timetable.plan(theLog, config.Schedule{})
		return next, nil, nil
	}
	p.timetable.plan(theLog, p.config.Schedule)
	next.Handle, problems, err = p.source.Plan(ctx, st.header.Handle)
	return next, problems, err
}

// needsLog reports whether any table is to be read from the log. With no table at all, things stay as they are.
func (p *Pipeline) needsLog(listings []*connector.Listing, has bool) bool {
	for _, listing := range listings {
		if rule, selected := p.selects(listing); selected && rule.Mode == config.ModeCDC && listing.Table != nil {
			return true
		} else if selected {
			has = false
		}
	}
	return has || !p.config.Polls()
}

// retainsLog tells, while the destination cannot, whether the pipeline has run before.
func (p *Pipeline) retainsLog(ctx context.Context) bool {
	measured, err := p.source.Measure(ctx)
	return err == nil && measured.Retained > 0
}

func (p *Pipeline) compareEnds(ctx context.Context, source header) error {
	identity, err := p.writer.Identity(ctx)
	p.sameDatabase = identity == source.Identity
	return err
}

// checkPlaces adds to the choices what stands in their way at the destination.
func (p *Pipeline) checkPlaces(ctx context.Context, choices []*choice, st *state) error {
	choices = slices.DeleteFunc(slices.Clone(choices), func(c *choice) bool {
		return c.shape == nil || c.policy.Local || len(c.shape.Out.Columns) == 0 ||
			slices.ContainsFunc(c.problems, func(problem *connector.Problem) bool { return problem.InConfig })
	})
	placings := make([]*placing, len(choices))
	for i, c := range choices {
		t := st.tables[c.name]
		placings[i] = p.place(c.shape.Out, c.as, c.policy)
		placings[i].loaded = t != nil && t.Copy != nil && t.Copy.Name == placings[i].copy.Name
	}
	if err := p.claim(ctx, placings, true); err != nil {
		return err
	}
	for i, c := range choices {
		pl := placings[i]
		if c.problems = append(c.problems, pl.problems...); pl.loaded || !pl.copyPlace.Foreign || c.policy.Skip ||
			c.rule.Truncate == config.TruncateIgnore || c.obstacle() != nil {
			continue
		}
		if occupied, err := p.hasRows(ctx, pl.copy); err != nil {
			return err
		} else if occupied {
			c.report(connector.Warning, "its table at the destination has rows already; if the source lacks any, it is held until you say whether they go", "")
		}
	}
	return nil
}

func (c *choice) title() string {
	if c.name.Schema == "" {
		return "the model " + c.name.Name
	}
	return c.name.String()
}

// tableProblems names the tables in their problems, and states a problem that many share once.
func tableProblems(choices []*choice, st *state) []*connector.Problem {
	var order []connector.Problem
	names := map[connector.Problem][]string{}
	for _, c := range choices {
		for _, problem := range c.problems {
			shared := *problem
			if st.begun() && shared.Severity == connector.Blocker && !shared.InConfig {
				shared.Severity = connector.Hold
			}
			if names[shared] == nil {
				order = append(order, shared)
			}
			names[shared] = append(names[shared], c.title())
		}
	}
	problems := make([]*connector.Problem, len(order))
	for i, problem := range order {
		problem.Cause = strings.Join(names[problem], ", ") + ": " + problem.Cause
		problems[i] = &problem
	}
	return problems
}

// checkEntries finds the tables and columns that the config names and the source never had.
func (p *Pipeline) checkEntries(listings []*connector.Listing, choices []*choice, st *state) (problems []*connector.Problem) {
	unknown := func(entry config.TableEntry, severity connector.Severity, cause, word string, known []string) {
		if entry.Line > 0 {
			cause = fmt.Sprintf("line %d: %s", entry.Line, cause)
		}
		problem := misspelt(cause, word, known)
		problem.Severity = severity
		problems = append(problems, problem)
	}
	var tableNames []string
	for _, listing := range listings {
		tableNames = append(tableNames, listing.Scanned.Name.String(), listing.Scanned.Name.Name)
	}
	for _, entry := range p.config.Tables {
		var columns []string
		for _, c := range choices {
			if c.listing != nil && entry.Matches(c.listing.Scanned.Name) {
				columns = append(columns, c.excludable()...)
			}
		}
		exists := slices.ContainsFunc(listings, func(l *connector.Listing) bool { return entry.Matches(l.Scanned.Name) })
		existed := slices.ContainsFunc(slices.Collect(maps.Keys(st.tables)), entry.Matches)
		switch {
		case !exists && !existed && entry.Exact():
			unknown(entry, connector.Blocker, "the source has no table "+entry.Pattern, entry.Pattern, tableNames)
		case !exists && !existed && !entry.Off:
			unknown(entry, connector.Warning, "no table matches "+entry.Pattern+" yet", entry.Pattern, tableNames)
		case columns != nil:
			named := slices.Sorted(maps.Keys(entry.Types))
			if !entry.Exact() { // an exact entry's exclusions are checked table by table
				named = append(named, entry.Exclude...)
			}
			for _, name := range named {
				if !slices.Contains(columns, name) {
					unknown(entry, connector.Blocker, fmt.Sprintf("%s has no column %s", entry.Pattern, name), name, columns)
				}
			}
		}
	}
	return problems
}
