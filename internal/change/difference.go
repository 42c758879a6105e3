package change

// Difference is how a copy of a table differs from its source.
type Difference struct {
	// Rows counts the source's rows.
	Rows      int64 `json:"rows"`
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Differing int64 `json:"differing"`
	// Samples has up to MaxSamples rows of each kind.
	Samples []Sample `json:"samples,omitempty"`
}

// MaxSamples is how many rows of each kind a Difference shows.
const MaxSamples = 5

// Sample is one row that is wrong.
type Sample struct {
	// Kind is "missing", "extra" or "differing".
	Kind string `json:"kind"`
	// Key is written as id=7; in a multiset it has every column.
	Key string `json:"key"`
	// Columns are those that differ.
	Columns []string `json:"columns,omitempty"`
}

// None reports whether the copy equals the source.
func (d Difference) None() bool { return d.Missing+d.Extra+d.Differing == 0 }
