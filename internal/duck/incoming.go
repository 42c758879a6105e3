package duck

/*
#include <stdlib.h>

// The driver wraps the Arrow functions only behind a build tag.
void *duckdb_schema_from_arrow(void *connection, void *schema, void **converted);
void *duckdb_data_chunk_from_arrow(void *connection, void *array, void *converted, void **chunk);
void duckdb_destroy_arrow_converted_schema(void **converted);

void logwakeBindIncoming(void *info);
void logwakeInitIncoming(void *info);
void logwakeInitThread(void *info);
void logwakeScanIncoming(void *info, void *output);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"logwake/internal/change"
)

// Incoming is the name under which RunWith's statement finds its rows.
const Incoming = "incoming"

// incomingFunction is the table function that serves them. Clients' SQL cannot call it.
const incomingFunction = "logwake_incoming"

// IncomingColumn returns the name of Incoming's column at an index.
func IncomingColumn(i int) string { return "c" + strconv.Itoa(i) }

// IncomingAs returns the expression for that column, as the given type.
func IncomingAs(i int, t change.Type) string {
	return Incoming + "." + IncomingColumn(i) + "::" + TypeName(t)
}

// incoming is the rows of one RunWith, as chunks that share the Arrow buffers.
type incoming struct {
	chunks  []mapping.DataChunk
	rows    int64
	serial  bool
	claimed atomic.Int64 // chunks that some thread has taken on
}

// stretch is the chunks that one thread has yet to read. Each takes a row group at a time, so that
// rows which came together are stored together.
type stretch struct{ next, end int64 }

// RunWith executes a statement that reads, once, record batches as the table Incoming; once for each, where their
// elastic scales differ.
// Nil batches are skipped, and with no rows nothing is executed.
//
// DuckDB's appender would copy the rows first, and spins on a core while another does the work.
func (c *Conn) RunWith(sql string, batches ...arrow.RecordBatch) error {
	for batches = slices.DeleteFunc(slices.Clone(batches), func(b arrow.RecordBatch) bool { return b == nil }); len(batches) > 0; {
		n := 1
		for n < len(batches) && slices.EqualFunc(batches[n].Columns(), batches[0].Columns(), sameType) {
			n++
		}
		if err := c.withIncoming(sql, &incoming{}, c.runOnce, batches[:n]...); err != nil {
			return err
		}
		batches = batches[n:]
	}
	return nil
}

func sameType(a, b arrow.Array) bool { return arrow.TypeEqual(a.DataType(), b.DataType()) }

// SameKey is the condition that a row has the key that is in Incoming's columns from an index on.
func SameKey(table *change.Table, row string, first int) string {
	terms := make([]string, len(table.Key))
	for i, column := range table.Pick(table.Key) {
		terms[i] = row + "." + Ident(column.Name) + " = " + IncomingAs(first+i, column.Type)
	}
	return strings.Join(terms, " AND ")
}

func (c *Conn) withIncoming(sql string, in *incoming, run func(sql string) error, batches ...arrow.RecordBatch) error {
	defer func() {
		for i := range in.chunks {
			mapping.DestroyDataChunk(&in.chunks[i])
		}
	}()
	for _, batch := range batches {
		if batch != nil {
			if err := c.convert(batch, in); err != nil {
				return err
			}
		}
	}
	if in.rows == 0 {
		return nil
	}
	handle := cgo.NewHandle(in)
	defer handle.Delete()
	return run(fmt.Sprintf("WITH %s AS NOT MATERIALIZED (FROM %s(%d)) %s", Incoming, incomingFunction, handle, sql))
}

// convert adds a batch to in, in chunks of DuckDB's own size.
//
//nolint:gocritic // misreads cgo's expansion of these calls
func (c *Conn) convert(batch arrow.RecordBatch, in *incoming) error {
	var schema cdata.CArrowSchema
	cdata.ExportArrowSchema(batch.Schema(), &schema)
	defer cdata.ReleaseCArrowSchema(&schema)
	var converted unsafe.Pointer
	if failure := C.duckdb_schema_from_arrow(c.handle.Ptr, unsafe.Pointer(&schema), &converted); failure != nil {
		return takeError(failure)
	}
	defer C.duckdb_destroy_arrow_converted_schema(&converted)

	step := int64(mapping.VectorSize())
	for first := int64(0); first < batch.NumRows(); first += step {
		var exported cdata.CArrowArray
		var chunk unsafe.Pointer
		rows, err := slice(batch, first, min(first+step, batch.NumRows()))
		if err != nil {
			return err
		}
		cdata.ExportArrowRecordBatch(rows, &exported, nil)
		failure := C.duckdb_data_chunk_from_arrow(c.handle.Ptr, unsafe.Pointer(&exported), converted, &chunk)
		cdata.ReleaseCArrowArray(&exported) // does nothing once DuckDB has taken it
		if failure != nil {
			return takeError(failure)
		}
		in.chunks = append(in.chunks, mapping.DataChunk{Ptr: chunk})
	}
	in.rows += batch.NumRows()
	return nil
}

// slice returns some rows of a batch. A struct is copied, because DuckDB misreads a list inside one that has an offset.
func slice(batch arrow.RecordBatch, first, end int64) (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		if columns[i] = array.NewSlice(column, first, end); column.DataType().ID() == arrow.STRUCT {
			if columns[i], err = array.Concatenate(columns[i:i+1], memory.DefaultAllocator); err != nil {
				return nil, err
			}
		}
	}
	return array.NewRecordBatch(batch.Schema(), columns, end-first), nil
}

func takeError(failure unsafe.Pointer) error {
	data := mapping.ErrorData{Ptr: failure}
	defer mapping.DestroyErrorData(&data)
	return &Error{Message: mapping.ErrorDataMessage(data)}
}

func (c *Conn) registerIncoming() error {
	function, parameter := mapping.CreateTableFunction(), mapping.CreateLogicalType(mapping.TypeUBigInt)
	defer mapping.DestroyTableFunction(&function)
	defer mapping.DestroyLogicalType(&parameter)
	mapping.TableFunctionSetName(function, incomingFunction)
	mapping.TableFunctionAddParameter(function, parameter)
	mapping.TableFunctionSetBind(function, C.logwakeBindIncoming)
	mapping.TableFunctionSetInit(function, C.logwakeInitIncoming)
	mapping.TableFunctionSetLocalInit(function, C.logwakeInitThread)
	mapping.TableFunctionSetFunction(function, C.logwakeScanIncoming)
	if mapping.RegisterTableFunction(c.handle, function) == mapping.StateError {
		return errors.New("DuckDB refused the function " + incomingFunction)
	}
	return nil
}

//export logwakeBindIncoming
func logwakeBindIncoming(pointer unsafe.Pointer) {
	info := mapping.BindInfo{Ptr: pointer}
	parameter := mapping.BindGetParameter(info, 0)
	defer mapping.DestroyValue(&parameter)
	handle := (*cgo.Handle)(C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0)))))
	*handle = cgo.Handle(mapping.GetUInt64(parameter))
	mapping.BindSetBindData(info, unsafe.Pointer(handle), C.free)

	in := handle.Value().(*incoming)
	for i := range mapping.DataChunkGetColumnCount(in.chunks[0]) {
		columnType := mapping.VectorGetColumnType(mapping.DataChunkGetVector(in.chunks[0], i))
		mapping.BindAddResultColumn(info, IncomingColumn(int(i)), columnType)
		mapping.DestroyLogicalType(&columnType)
	}
	mapping.BindSetCardinality(info, mapping.IdxT(in.rows), true)
}

//export logwakeInitIncoming
func logwakeInitIncoming(pointer unsafe.Pointer) {
	info := mapping.InitInfo{Ptr: pointer}
	in := (*cgo.Handle)(mapping.InitGetBindData(info)).Value().(*incoming)
	threads := min(max(in.rows/rowGroup, 1), int64(runtime.GOMAXPROCS(0)))
	if in.serial {
		threads = 1
	}
	mapping.InitSetMaxThreads(info, mapping.IdxT(threads))
}

//export logwakeInitThread
func logwakeInitThread(pointer unsafe.Pointer) {
	mapping.InitSetInitData(mapping.InitInfo{Ptr: pointer}, C.calloc(1, C.size_t(unsafe.Sizeof(stretch{}))), C.free)
}

//export logwakeScanIncoming
func logwakeScanIncoming(info, pointer unsafe.Pointer) {
	in := (*cgo.Handle)(mapping.FunctionGetBindData(mapping.FunctionInfo{Ptr: info})).Value().(*incoming)
	own := (*stretch)(mapping.FunctionGetLocalInitData(mapping.FunctionInfo{Ptr: info}))
	if own.next == own.end {
		length := rowGroup / int64(mapping.VectorSize())
		own.end = in.claimed.Add(length)
		own.next = own.end - length
	}
	if own.next >= int64(len(in.chunks)) {
		return
	}
	chunk, output := in.chunks[own.next], mapping.DataChunk{Ptr: pointer}
	own.next++
	for i := range mapping.DataChunkGetColumnCount(chunk) {
		mapping.VectorReferenceVector(mapping.DataChunkGetVector(output, i), mapping.DataChunkGetVector(chunk, i))
	}
	mapping.DataChunkSetSize(output, mapping.DataChunkGetSize(chunk))
}
