package pipeline

import (
	"time"

	"logwake/internal/change"
	"logwake/internal/config"
	"logwake/internal/connector"
	"logwake/internal/cursor"
	"logwake/internal/diff"
	"logwake/internal/model"
	"logwake/internal/shape"
	"logwake/internal/status"
)

// table is the facts about one table. The exported fields are stored, and commit with its rows.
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
	// Redefined says what has changed since Copy was loaded, if that is why it is being loaded again.
	Redefined redefinition `json:"redefined,omitempty"`
	// Former has the columns that Copy's table keeps, and that are no longer written.
	Former []former `json:"former,omitempty"`

	// These are an incremental table's. Undetected says why the last delete detection did nothing.
	Tracker *cursor.Tracker `json:"tracker,omitempty"`
	Keep    time.Duration   `json:"keep,omitempty"`
	// Behind is how far the source's wall clock is behind UTC.
	Behind     time.Duration `json:"behind,omitempty"`
	Expired    time.Time     `json:"expired,omitzero"`
	Detected   time.Time     `json:"detected,omitzero"`
	Undetected string        `json:"undetected,omitempty"`

	// These are a model's. Result describes its rows in the store, and ReadIDs has the IDs of what it reads or once did.
	// NeedsCopy is the ID of a plan that has failed to work row by row.
	Result    *change.Table `json:"result,omitempty"`
	ReadIDs   []string      `json:"read_ids,omitempty"`
	NeedsCopy string        `json:"needs_copy,omitempty"`

	// Checked is when the Copy was last loaded or verified.
	Checked  time.Time            `json:"checked,omitzero"`
	Verified *status.Verification `json:"verified,omitempty"`

	dirty     bool
	decoding  *change.Table // the description that the log reads it by; nil if it is not read
	listing   *connector.Listing
	rule      config.TableRule
	shape     *shape.Shape
	claimed   bool // in this session
	running   bool // one of its runs is under way
	poll      *poll
	polledAt  time.Time
	emptied   bool       // the open transaction has removed most of its rows
	increment *increment // the last poll's
	plan      *model.Plan
	inputs    []*table
	notes     []string
	misfits   int // reloads in a row that the catalog could not explain
}

type redefinition string

const (
	bySource   redefinition = "source"
	bySettings redefinition = "settings"
)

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
	// Refresh says that it is one of a table's regular runs, which leaves the table live.
	Refresh bool `json:"refresh,omitempty"`
	// After is a head that the Copy is to follow the log up to, by its earlier description, before the load begins.
	After   change.Position `json:"after,omitempty"`
	Tracker *cursor.Tracker `json:"tracker,omitempty"`
	// Stage is nil until the load begins.
	Stage   *change.Table    `json:"stage,omitempty"`
	Cursor  connector.Cursor `json:"cursor,omitempty"`
	Rows    int64            `json:"rows,omitempty"`
	Scanned bool             `json:"scanned,omitempty"`
	// Touched says that the stage may have rows beyond the Cursor.
	Touched bool       `json:"touched,omitempty"`
	Reread  keyBatches `json:"reread,omitempty"`

	// rows reads some columns of what a load that has no stage has found. They may be in spool.
	rows  func(columns *change.Table) change.Rows
	spool *diff.Spool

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
	// At is where a model met the truncate that it asks about. Its inputs must pass that before it is built again.
	At change.Position `json:"at,omitempty"`
}

// holdKind says what ends a hold, besides a reload that the user asks for.
type holdKind string

const (
	heldByCatalog holdKind = "catalog" // the problem going away
	heldByValue   holdKind = "value"   // a change of columns or types, or a restart
	heldByPolicy  holdKind = "policy"  // on_schema_change turning to follow
	heldByInput   holdKind = "input"   // what the model reads no longer being held
	// These are questions, which no reload ends.
	heldByTruncate holdKind = "truncate" // an answer, or a truncate policy that gives one
	heldBySurplus  holdKind = "surplus"  // an answer
)
