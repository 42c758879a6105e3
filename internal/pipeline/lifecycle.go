package pipeline

import (
	"time"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/diff"
	"logwake/internal/shape"
	"logwake/internal/status"
)

// A table's state is never stored. It follows from facts that commit with the rows:
//
//	state      facts                                   moved there by
//	loading    no Copy yet                             the catalog check, finding a new table
//	live       Following                               promote, once the log has passed a load's last read
//	reloading  a Copy, and a Load that will replace it a gap, a change that the log cannot carry, or the user
//	held       a Hold                                  a problem in the catalog, or a value that does not fit, or a question
//	(retired)  Retired; no longer listed               the table leaving the source or the selection
//
// A held or retired table comes back only by a load. A crash loses the open transaction and the
// fields that are not exported, so a load resumes at its Cursor; a multiset's starts again.
type table struct {
	Name change.TableName `json:"name"`
	// Asked is the destination name that the config gives; As differs from it after a clash of case.
	Asked change.TableName `json:"asked"`
	As    change.TableName `json:"as"`
	// Source is the source's description, less the excluded columns.
	Source *change.Table `json:"source,omitempty"`
	// Excluded remembers, by column ID, which setting excluded a column, so that a rename cannot undo it.
	Excluded map[int]exclusion `json:"excluded,omitempty"`
	// ExcludedOf is the ID of the table that has those columns.
	ExcludedOf string `json:"excluded_of,omitempty"`
	Policy     policy `json:"policy,omitzero"`
	// Copy describes the rows that are served.
	Copy *change.Table `json:"copy,omitempty"`
	// Following says that Copy takes every change that commits after Since.
	Following bool            `json:"following,omitempty"`
	Since     change.Position `json:"since,omitempty"`
	Load      *load           `json:"load,omitempty"`
	Hold      *hold           `json:"hold,omitempty"`
	Retired   string          `json:"retired,omitempty"`
	History   *history        `json:"history,omitempty"`
	// Foreign says that Copy is the user's own table, and Linked names those that the destination checks it against.
	Foreign bool               `json:"foreign,omitempty"`
	Linked  []change.TableName `json:"linked,omitempty"`
	// Surplus says that Copy keeps rows that the source has not. Answer says what the next load is to do with such rows.
	Surplus bool   `json:"surplus,omitempty"`
	Answer  string `json:"answer,omitempty"`
	// Repeated counts the rows that the last load left out, because another had their key.
	Repeated int64 `json:"repeated,omitempty"`
	// FetchedUntil is a head taken after cells of Copy were last read from the source, until the log has passed it.
	FetchedUntil change.Position `json:"fetched_until,omitempty"`
	// Unsettled says that the destination's tables may be ahead of these facts; see define.
	Unsettled bool `json:"unsettled,omitempty"`
	// Scrap says that a table of Logwake's under its name is only what a first load left.
	Scrap bool `json:"scrap,omitempty"`
	// Litter names stages that are yet to be removed.
	Litter []change.TableName `json:"litter,omitempty"`
	// Checked is when the Copy was last loaded or verified.
	Checked  time.Time            `json:"checked,omitzero"`
	Verified *status.Verification `json:"verified,omitempty"`

	dirty    bool
	decoding *change.Table // the description that the log reads it by; nil if it is not read
	listing  *connector.Listing
	rule     config.TableRule
	shape    *shape.Shape
	claimed  bool // in this session
	notes    []string
	misfits  int // reloads in a row that the catalog could not explain
}

type exclusion struct {
	Table  change.TableName `json:"table"`
	Column string           `json:"column"`
}

// load is a scan of the whole table into a stage, beside the log. load.go has its rules.
type load struct {
	Reason string `json:"reason,omitempty"`
	// Verify says that the stage is to be compared with the Copy, not to replace it.
	Verify bool `json:"verify,omitempty"`
	Repair bool `json:"repair,omitempty"`
	// Stage is nil until the load begins.
	Stage   *change.Table    `json:"stage,omitempty"`
	Cursor  connector.Cursor `json:"cursor,omitempty"`
	Rows    int64            `json:"rows,omitempty"`
	Scanned bool             `json:"scanned,omitempty"`
	// Touched says that the stage may have rows beyond the Cursor.
	Touched bool       `json:"touched,omitempty"`
	Reread  keyBatches `json:"reread,omitempty"`

	admitted  bool              // unseen is being kept
	unseen    []change.TxnID    // transactions that the next read must see
	scanEnd   change.Position   // a head taken after the last chunk
	target    change.Position   // a head taken after the last read of any kind
	early     map[string]bool   // keys read again since the log last passed target
	planned   []connector.Chunk // the next chunks, found ahead of their round
	multiset  connector.Scan    // a multiset's one scan, open between rounds
	owed      *diff.Spool       // the rows that a multiset is to lose, which it may not have yet
	snapshot  connector.Snapshot
	waiting   string // what it is waiting for
	waitUntil time.Time
}

type hold struct {
	Kind   holdKind `json:"kind"`
	Cause  string   `json:"cause"`
	Remedy string   `json:"remedy"`
}

// holdKind says what ends a hold, besides a reload that the user asks for.
type holdKind string

const (
	heldByCatalog holdKind = "catalog" // the problem going away
	heldByValue   holdKind = "value"   // a change of columns or types, or a restart
	heldByPolicy  holdKind = "policy"  // on_schema_change turning to follow
	// These are questions, which no reload ends.
	heldByTruncate holdKind = "truncate" // an answer, or a truncate policy that gives one
	heldBySurplus  holdKind = "surplus"  // an answer
)

func (t *table) state() status.TableState {
	switch {
	case t.Hold != nil || t.Retired != "":
		return status.Held
	case t.Copy == nil:
		return status.Loading
	case t.Load != nil && !t.Load.Verify:
		return status.Reloading
	}
	return status.Live
}

func (t *table) staging() bool { return t.Load != nil && t.Load.Stage != nil }

// detach stops the table's Copy from following the log, and ends its load.
func (s *session) detach(t *table) {
	t.Following, t.decoding, t.Since = false, nil, ""
	t.History.uncover(s.through())
	s.abandonLoad(t)
}

func (s *session) abandonLoad(t *table) {
	if t.staging() {
		t.Litter = append(t.Litter, t.Load.Stage.Name)
	}
	if t.Load != nil {
		t.Load.close()
	}
	t.Load, t.dirty = nil, true
}

func (l *load) close() {
	l.forgetOwed()
	if l.multiset != nil {
		l.multiset.Close()
		l.multiset = nil
	}
}

// reload freezes a Copy that the log can no longer keep right, and queues a load.
func (s *session) reload(t *table, reason string) {
	if t.asking() {
		return
	}
	if t.Copy != nil && (t.Load == nil || t.Following) {
		s.logger.Warn("reloading", "table", t.Name, "because", reason)
	}
	s.detach(t)
	t.Load, t.Hold, t.Retired = &load{Reason: reason}, nil, ""
	// Their changes would be checked against rows that no longer change.
	for _, other := range s.linkedTo(t) {
		if other.Following || other.Hold != nil && other.Hold.Kind == heldByValue {
			s.reload(other, "the destination checks its rows against "+t.Name.String()+", which is being reloaded")
		}
	}
}

// restartLoad begins a load again from nothing. A Copy that is following goes on.
func (s *session) restartLoad(t *table) {
	again := &load{Reason: t.Load.Reason, Verify: t.Load.Verify, Repair: t.Load.Repair}
	if s.abandonLoad(t); !t.Following {
		s.detach(t)
	}
	t.Load = again
}

func (s *session) hold(t *table, kind holdKind, problem *connector.Problem) {
	next := &hold{Kind: kind, Cause: problem.Cause, Remedy: problem.Remedy}
	if t.asking() || t.Hold != nil && *t.Hold == *next {
		return
	}
	s.detach(t)
	t.Hold, t.Retired = next, ""
}

// retire leaves a table's rows as they are: data is never dropped on a guess.
func (s *session) retire(t *table, reason string) {
	if t.Retired == "" {
		s.logger.Warn("no longer copying", "table", t.Name, "because", reason)
		s.detach(t)
		t.Hold, t.Retired = nil, reason
	}
}
