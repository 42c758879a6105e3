package query

import (
	"context"
	"io"

	"logwake/internal/duck"
)

// Format is an encoding of a Result.
type Format string

// The formats.
const (
	JSON Format = "json" // an array of row objects
	CSV  Format = "csv"  // with a header
)

// encoder appends the parts of a result to a buffer.
type encoder interface {
	begin(out []byte, fields []duck.Field) []byte
	row(out []byte, columns []duck.Cells, row int) []byte
	end(out []byte) []byte
}

// flushBytes is how much output is gathered for each write. A query that fails sooner writes nothing.
const flushBytes = 64 << 10

// Result is a running query. It holds a snapshot and a connection until it is closed.
type Result struct {
	lease *lease
	rows  *duck.Rows // nil once closed
}

// Context is done once the query is cancelled, out of time or closed. A caller whose writer can block
// must unblock it then.
func (r *Result) Context() context.Context { return r.lease.ctx }

// Write streams the rows, and can be called once. After an error, what it wrote is incomplete.
func (r *Result) Write(w io.Writer, f Format) error {
	var format encoder
	switch f {
	case JSON:
		format = &jsonEncoder{}
	case CSV:
		format = &csvEncoder{}
	default:
		return failf(ErrInvalid, "unknown format %q", f)
	}
	out := format.begin(nil, r.rows.Fields)
	for {
		columns, count, err := r.rows.Next()
		if err != nil {
			return r.lease.explain(err)
		}
		if count == 0 {
			_, err := w.Write(format.end(out))
			return r.lease.explain(err)
		}
		for row := range count {
			if out = format.row(out, columns, row); len(out) >= flushBytes {
				if _, err := w.Write(out); err != nil {
					return r.lease.explain(err)
				}
				out = out[:0]
			}
		}
	}
}

// Close ends the query. Closing again does nothing.
func (r *Result) Close() {
	if r.rows != nil {
		r.rows.Close()
		r.lease.release()
		r.rows = nil
	}
}
