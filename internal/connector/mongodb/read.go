package mongodb

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// Read implements connector.Tx.
func (t *tx) Read(ctx context.Context, target connector.Target, keys arrow.RecordBatch, batchBytes int, each func(arrow.RecordBatch) error) error {
	table, err := t.table(ctx, target)
	if err != nil {
		return explain(err)
	}
	decoder := bsoncell.NewDecoder(table.Columns, table.fields)
	err = table.documents(ctx, keys, decoder.Fields(), func(document []byte) error {
		if err := table.read(decoder, document); err != nil || decoder.Size() < batchBytes {
			return err
		}
		return each(decoder.Finish())
	})
	if err == nil && decoder.Len() > 0 {
		err = each(decoder.Finish())
	}
	return explain(err)
}

// documents gives each the documents that have the keys, or all if keys is nil.
func (t *table) documents(ctx context.Context, keys arrow.RecordBatch, fields []string, each func([]byte) error) error {
	if keys != nil {
		if err := t.checkKey(t.Table); err != nil {
			return err
		}
		for p := range t.probes(keys, allRows(keys)) {
			if err := t.match(ctx, p, fields, func(_ []int32, document []byte) error { return each(document) }); err != nil {
				return err
			}
		}
		return nil
	}
	for _, s := range t.sites() {
		err := t.tx.scan(ctx, s, fields, func(documents [][]byte) (err error) {
			for i := 0; i < len(documents) && err == nil; i++ {
				err = each(documents[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
