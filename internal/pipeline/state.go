package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/change"
	"logwake/internal/connector"
)

// stateVersion is the version of everything in a Writer's records, the sources' own parts included.
// Each version so far only adds to the one before, and so reads its records as they are.
const stateVersion = 2

const (
	headerKey   = "pipeline"
	tablePrefix = "table "
)

// header is the record about the pipeline as a whole.
type header struct {
	Version  int              `json:"version"`
	Identity string           `json:"identity"`
	Handle   connector.Handle `json:"handle"`
	// Through is a time up to which the tables that follow the log have every change. It is kept for histories alone.
	Through time.Time `json:"through,omitzero"`
	Paused  bool      `json:"paused,omitempty"`
	// Store is the token of the local store's last transaction.
	Store string `json:"store,omitempty"`
}

// state is a pipeline's stored state, decoded.
type state struct {
	header   header
	position change.Position
	tables   map[change.TableName]*table
	records  map[string]string // as they were read
}

func tableKey(name change.TableName) string {
	return fmt.Sprintf("%s%q.%q", tablePrefix, name.Schema, name.Name)
}

// readState decodes what a Writer's Open or State returns.
func readState(ctx context.Context, read func(context.Context) (connector.State, error)) (*state, error) {
	stored, err := read(ctx)
	if err != nil {
		return nil, err
	}
	st := &state{position: stored.Position, records: stored.Records, tables: map[change.TableName]*table{}}
	if record := stored.Records[headerKey]; record != "" {
		if err := json.Unmarshal([]byte(record), &st.header); err != nil {
			return nil, damaged(headerKey, err)
		}
		if st.header.Version > stateVersion {
			return nil, &connector.Problem{
				Severity: connector.Stop,
				Cause:    fmt.Sprintf("the destination's state has version %d, and this Logwake knows only up to %d", st.header.Version, stateVersion),
				Remedy:   "upgrade Logwake",
			}
		}
	}
	for key, record := range stored.Records {
		if strings.HasPrefix(key, tablePrefix) {
			t := &table{}
			if err := json.Unmarshal([]byte(record), t); err != nil {
				return nil, damaged(key, err)
			}
			st.tables[t.Name] = t
		}
	}
	return st, nil
}

func damaged(key string, err error) error {
	return &connector.Problem{
		Severity: connector.Stop,
		Cause:    fmt.Sprintf("the destination's record %s is damaged: %v", key, err),
		Remedy:   "restore the destination from a backup, or start a new one",
	}
}

// sorted returns the tables by name.
func (st *state) sorted() []*table {
	return slices.SortedFunc(maps.Values(st.tables), func(a, b *table) int {
		return cmp.Or(cmp.Compare(a.Name.Schema, b.Name.Schema), cmp.Compare(a.Name.Name, b.Name.Name))
	})
}

// begun reports whether the pipeline has ever got as far as opening its log.
func (st *state) begun() bool {
	for _, t := range st.tables {
		if t.Copy != nil {
			return true
		}
	}
	return st.position != ""
}

// keyBatches is stored as one Arrow stream for each batch, since their scales may differ.
type keyBatches []arrow.RecordBatch

// add merges keys, which may be nil, into the last batch where it can: each batch costs a look-up.
func (k *keyBatches) add(columns []change.Column, keys arrow.RecordBatch) {
	if keys == nil {
		return
	}
	if last := len(*k) - 1; last >= 0 && (*k)[last].NumRows() < 5000 && (*k)[last].Schema().Equal(keys.Schema()) {
		(*k)[last] = change.Union(columns, (*k)[last], keys)
	} else {
		*k = append(*k, keys)
	}
}

func (k keyBatches) count() (keys int) {
	for _, batch := range k {
		keys += change.Count(batch)
	}
	return keys
}

func (k keyBatches) MarshalJSON() ([]byte, error) {
	var streams [][]byte
	for _, keys := range k {
		stream, err := change.Marshal(keys)
		if err != nil {
			return nil, err
		}
		streams = append(streams, stream)
	}
	return json.Marshal(streams)
}

func (k *keyBatches) UnmarshalJSON(data []byte) error {
	var streams [][]byte
	if err := json.Unmarshal(data, &streams); err != nil {
		return err
	}
	for _, stream := range streams {
		keys, err := change.Unmarshal(stream)
		if err != nil {
			return err
		}
		*k = append(*k, keys)
	}
	return nil
}
