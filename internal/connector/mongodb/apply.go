package mongodb

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/mongodb/bsoncell"
)

// stageLanes is how many inserts into a stage are under way at once. While one waits for the disk, the others work.
const stageLanes = 4

// Apply implements connector.Tx.
func (t *tx) Apply(ctx context.Context, target connector.Target, delta change.Delta) (missing []int32, err error) {
	if err := t.checkWritable(); err != nil {
		return nil, err
	}
	table, err := t.table(ctx, target)
	if err == nil {
		err = table.checkKey(target.Table)
	}
	if err != nil {
		return nil, explain(err)
	}
	table.writing = table
	missing, err = table.apply(ctx, delta)
	return missing, explain(table.blame(err))
}

func (t *table) apply(ctx context.Context, delta change.Delta) (missing []int32, err error) {
	if delta.Truncate {
		if err := t.truncate(ctx); err != nil {
			return nil, err
		}
	}
	patches, err := t.readBases(ctx, delta.Patches)
	if err != nil {
		return nil, err
	}
	// What frees a unique value comes before what may take it.
	if err := t.remove(ctx, delta.Deletes, allRows(delta.Deletes)); err != nil {
		return nil, err
	}
	if err := t.patch(ctx, patches); err != nil {
		return nil, err
	}
	if err := t.upsert(ctx, cells{rows: delta.Updates}, allRows(delta.Updates)); err != nil {
		return nil, err
	}
	if t.foreign() && len(t.Key) > 0 { // somebody else may have written the key
		return patches.missing, t.upsert(ctx, cells{rows: delta.Inserts}, allRows(delta.Inserts))
	}
	return patches.missing, t.insertAll(ctx, delta.Inserts)
}

// truncate deletes the documents, since dropping the collection could not be undone.
func (t *table) truncate(ctx context.Context) error {
	for _, s := range t.sites() {
		err := t.tx.scan(ctx, s, []string{idField}, func(documents [][]byte) error {
			deletes := batcher{verb: deleting, send: t.write}
			for _, document := range documents {
				if err := deletes.add(ctx, idOf(document), nil); err != nil {
					return err
				}
			}
			return deletes.flush(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// remove removes a document for each of some rows of keys, which has the table's Identity columns.
func (t *table) remove(ctx context.Context, keys arrow.RecordBatch, rows []int32) error {
	deletes := batcher{verb: deleting, send: t.write}
	if len(rows) > 0 && t.idIsKey() && !t.foreign() {
		identify := t.identities(keys)
		var identity []byte
		for _, row := range rows {
			identity = identify(identity[:0], int(row))
			if err := deletes.add(ctx, bsoncell.Value(identity), nil); err != nil {
				return err
			}
		}
		return deletes.flush(ctx)
	}
	for p := range t.probes(keys, rows) {
		ids, err := t.findIDs(ctx, p)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := deletes.add(ctx, id, nil); err != nil {
				return err
			}
		}
		// The next probe of a multiset must not find the same documents.
		if err := deletes.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// upsert looks before it writes. The server's own upsert would sort a new document's fields by name,
// and leave its _id unknown to the journal.
func (t *table) upsert(ctx context.Context, source cells, rows []int32) error {
	if len(rows) == 0 {
		return nil
	}
	e := t.newEncoder(source)
	updates, inserts := batcher{verb: updating, send: t.write}, batcher{verb: inserting, send: t.write}
	for p := range t.probes(change.Project(source.rows, t.Identity()), rows) {
		ids, err := t.findIDs(ctx, p)
		if err != nil {
			return err
		}
		for _, row := range p.rows {
			if id, found := ids[row]; found {
				err = e.update(ctx, &updates, id, int(row))
			} else {
				err = e.insert(ctx, &inserts, int(row))
			}
			if err != nil {
				return err
			}
		}
	}
	if err := updates.flush(ctx); err != nil {
		return err
	}
	return inserts.flush(ctx)
}

func (t *table) insertAll(ctx context.Context, rows arrow.RecordBatch) error {
	lanes, ctx := errgroup.WithContext(ctx)
	if lanes.SetLimit(1); t.site.Role == stage {
		lanes.SetLimit(stageLanes)
	}
	for chunk := range slices.Chunk(allRows(rows), commandRows) {
		lanes.Go(func() error {
			e, inserts := t.newEncoder(cells{rows: rows}), batcher{verb: inserting, send: t.write}
			err := ctx.Err()
			for i := 0; i < len(chunk) && err == nil; i++ {
				err = e.insert(ctx, &inserts, int(chunk[i]))
			}
			if err != nil {
				return err
			}
			return inserts.flush(ctx)
		})
	}
	return lanes.Wait()
}
