package duck

/*
// The driver wraps these two only behind a build tag.
void *duckdb_schema_from_arrow(void *connection, void *schema, void **converted);
void *duckdb_data_chunk_from_arrow(void *connection, void *array, void *converted, void **chunk);
void duckdb_destroy_arrow_converted_schema(void **converted);
*/
import "C"

import (
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	"github.com/duckdb/duckdb-go/v2/mapping"
)

// Incoming is the name under which RunWith's statement finds its rows.
const Incoming = "incoming"

// IncomingColumn returns the name of Incoming's column at an index.
func IncomingColumn(i int) string { return "c" + strconv.Itoa(i) }

// RunWith executes an INSERT or DELETE that reads record batches of one schema as the table
// Incoming. It may execute it several times, each on a part of the rows. Nil batches are skipped.
func (c *Conn) RunWith(sql string, batches ...arrow.RecordBatch) error {
	var appender mapping.Appender
	defer func() {
		if appender.Ptr != nil {
			mapping.AppenderClear(appender) // or destroying it would run the statement on what a failure left
			mapping.AppenderDestroy(&appender)
		}
	}()
	for _, batch := range batches {
		if batch != nil {
			if err := c.appendBatch(&appender, sql, batch); err != nil {
				return err
			}
		}
	}
	if appender.Ptr != nil && mapping.AppenderFlush(appender) == mapping.StateError {
		return takeError(mapping.AppenderErrorData(appender))
	}
	return nil
}

func (c *Conn) appendBatch(appender *mapping.Appender, sql string, batch arrow.RecordBatch) error {
	chunk, err := c.chunkFromArrow(batch)
	if err != nil {
		return err
	}
	defer mapping.DestroyDataChunk(&chunk)
	if appender.Ptr == nil {
		types := make([]mapping.LogicalType, batch.NumCols())
		names := make([]string, len(types))
		for i := range types {
			types[i], names[i] = mapping.VectorGetColumnType(mapping.DataChunkGetVector(chunk, mapping.IdxT(i))), IncomingColumn(i)
			defer mapping.DestroyLogicalType(&types[i])
		}
		if mapping.AppenderCreateQuery(c.handle, sql, types, Incoming, names, appender) == mapping.StateError {
			return takeError(mapping.AppenderErrorData(*appender))
		}
	}
	if mapping.AppendDataChunk(*appender, chunk) == mapping.StateError {
		return takeError(mapping.AppenderErrorData(*appender))
	}
	return nil
}

// chunkFromArrow returns a chunk that shares batch's buffers, and keeps them alive until it is destroyed.
func (c *Conn) chunkFromArrow(batch arrow.RecordBatch) (mapping.DataChunk, error) {
	var array cdata.CArrowArray
	var schema cdata.CArrowSchema
	cdata.ExportArrowRecordBatch(batch, &array, &schema)
	defer cdata.ReleaseCArrowSchema(&schema)
	defer cdata.ReleaseCArrowArray(&array) // does nothing once DuckDB has taken it

	var converted, chunk unsafe.Pointer
	failure := C.duckdb_schema_from_arrow(c.handle.Ptr, unsafe.Pointer(&schema), &converted) //nolint:gocritic // misreads cgo's expansion
	if failure == nil {
		failure = C.duckdb_data_chunk_from_arrow(c.handle.Ptr, unsafe.Pointer(&array), converted, &chunk) //nolint:gocritic // as above
		C.duckdb_destroy_arrow_converted_schema(&converted)                                               //nolint:gocritic // as above
	}
	if failure != nil {
		return mapping.DataChunk{}, takeError(mapping.ErrorData{Ptr: failure})
	}
	return mapping.DataChunk{Ptr: chunk}, nil
}

func takeError(data mapping.ErrorData) error {
	defer mapping.DestroyErrorData(&data)
	return &Error{Type: mapping.ErrorDataErrorType(data), Message: mapping.ErrorDataMessage(data)}
}
