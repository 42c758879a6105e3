package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/postgres/pgvalue"
)

// Tables implements connector.Reader.
func (s *Source) Tables(ctx context.Context) ([]*connector.Listing, error) {
	if s.server.Load() == nil {
		if _, err := s.Identity(ctx); err != nil {
			return nil, err
		}
	}
	server, plan := s.server.Load(), s.plan.Load()
	// The digest comes first, so a change during the listing is seen next time.
	var digest string
	if err := s.pool.QueryRow(ctx, digestQuery(server.version)).Scan(&digest); err != nil {
		return nil, err
	}
	digest += fmt.Sprint(*plan)
	s.mu.Lock()
	defer s.mu.Unlock()
	if digest == s.digest {
		return s.listings, nil
	}
	var listings []*connector.Listing
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		tables, err := queryTables(ctx, tx, server.version, plan.Publication)
		if err != nil {
			return err
		}
		var oids []uint32
		var uses []pgvalue.Use
		for _, table := range tables {
			for _, column := range table.Columns {
				oids, uses = append(oids, column.Type), append(uses, pgvalue.Use{OID: column.Type, Mod: column.Modifier})
			}
		}
		slices.Sort(oids)
		types, err := pgvalue.LoadCatalog(ctx, tx, slices.Compact(oids))
		if err != nil {
			return err
		}
		declarer, err := types.Declarer(ctx, tx, uses)
		if err != nil {
			return err
		}
		for _, table := range tables {
			d := description{catalogTable: table, server: server, plan: plan, role: ident(s.config.User)}
			listings = append(listings, d.listing(types, declarer))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.digest, s.listings = digest, listings
	return listings, nil
}

// description turns one table's catalog entry into a Listing.
type description struct {
	catalogTable
	server   *server
	plan     *plan
	role     string // quoted
	problems []*connector.Problem
}

func (d *description) report(severity connector.Severity, cause, remedy string) {
	d.problems = append(d.problems, &connector.Problem{Severity: severity, Cause: cause, Remedy: remedy})
}

func (d *description) quoted() string { return ident(d.Schema, d.Name) }

func (d *description) listing(types *pgvalue.Catalog, declarer *pgvalue.Declarer) *connector.Listing {
	listing := &connector.Listing{Captured: d.Membership != ""}
	for _, part := range d.Storage {
		listing.Rows, listing.Bytes = listing.Rows+part.Rows, listing.Bytes+part.Bytes
	}
	d.checkAccess()
	listing.Problems, d.problems = d.problems, nil
	scanned := catalogKey{}
	if len(d.Keys) > 0 {
		scanned = d.Keys[0]
	}
	listing.Scanned = d.describe(types, declarer, d.Columns, scanned, false)
	if d.Kind != "r" && !d.Partitioned {
		return listing
	}

	var carried []catalogColumn
	for _, column := range d.Columns {
		if !d.carries(column) {
			continue
		}
		carried = append(carried, column)
		if !slices.ContainsFunc(d.Storage, func(part catalogStorage) bool {
			return part.Identity != "f" && !slices.Contains(part.Identifying, column.Name)
		}) {
			listing.OldImage = append(listing.OldImage, column.Number)
		}
	}
	d.Keys = slices.DeleteFunc(d.Keys, func(key catalogKey) bool { return key.Deferrable })
	listing.Table = d.describe(types, declarer, carried, d.chooseKey(), true)
	d.checkPublishing()
	listing.LogProblems = d.problems
	return listing
}

// describe describes some of the table's columns, for a copy that follows the log or for one that does not.
func (d *description) describe(types *pgvalue.Catalog, declarer *pgvalue.Declarer, columns []catalogColumn, key catalogKey, logged bool) *change.Table {
	table := &change.Table{Name: change.TableName{Schema: d.Schema, Name: d.Name}, ID: strconv.FormatUint(uint64(d.OID), 10)}
	n := &native{
		OID: d.OID, Partitioned: d.Partitioned, Unlockable: d.Kind == "m" || d.Kind == "f", layout: layout{Numbered: d.Numbered},
		Stamps: map[int]uint32{}, KeyConstraint: key.Constraint, KeySchemas: key.Schemas, Listed: true,
	}
	if logged {
		n.Membership, n.Listed = d.Membership, d.Listed
	}
	for _, column := range d.Columns {
		n.Stamps[column.Number] = column.Stamp
	}
	for _, column := range columns {
		t := types.Resolve(column.Type, column.Modifier, column.Dimensions)
		n.Columns = append(n.Columns, attribute{Number: column.Number, Name: column.Name, Type: t})
		table.Columns = append(table.Columns, change.Column{
			Name: column.Name, ID: column.Number, Type: t.Natural(d.server.values), Declared: declarer.Declare(t).String(),
		})
	}
	for _, part := range d.Storage {
		n.Storage = append(n.Storage, part.storage)
	}
	for _, name := range key.Columns {
		if i := table.Index(name); i >= 0 {
			table.Key = append(table.Key, i)
		} else {
			d.report(connector.Hold, fmt.Sprintf("its key has the column %s, which the log does not carry", name),
				"give it a replica identity of ordinary, published columns")
		}
	}
	table.Native = n.encode()
	return table
}

// carries reports whether the log has a column's values, and says so where it has not.
func (d *description) carries(column catalogColumn) bool {
	switch listed := slices.Contains(d.PublishedColumns, column.Number); {
	case len(d.PublishedColumns) > 0 && !listed:
		d.report(connector.Warning, fmt.Sprintf("the column %s is left out: the publication does not list it", column.Name), "")
	case column.Generated == "", listed, column.Generated == "s" && (d.PublishesStored || d.plan.MadePublication && d.server.version >= 180000):
		return true
	default:
		d.report(connector.Warning, fmt.Sprintf("the generated column %s is left out: the log does not carry it", column.Name), "")
	}
	return false
}

// chooseKey returns a key that every old row image has, or none for a table that logs whole rows.
// A table with neither must not be published: that would make the application's updates fail.
func (d *description) chooseKey() catalogKey {
	lacking := func(key catalogKey) (parts []catalogStorage) {
		for _, part := range d.Storage {
			missing := func(column string) bool { return !slices.Contains(part.Identifying, column) }
			if part.Logged && part.Identity != "f" && (len(key.Columns) == 0 || slices.ContainsFunc(key.Columns, missing)) {
				parts = append(parts, part)
			}
		}
		return parts
	}
	if len(d.Keys) == 0 && len(d.Storage) == 0 {
		d.report(connector.Hold, "it has no key, and its first partition will have no replica identity",
			"give it a primary key; or make a partition, with REPLICA IDENTITY FULL")
	}
	candidates := slices.Concat(d.Keys, []catalogKey{{}})
	for _, key := range candidates {
		if len(lacking(key)) == 0 {
			return key
		}
	}
	var remedy []string
	for _, part := range lacking(candidates[0]) {
		identity := "FULL"
		if candidates[0].Primary {
			identity = "DEFAULT"
		}
		remedy = append(remedy, fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY %s;", part.Name, identity))
	}
	if len(d.Keys) == 0 {
		remedy = append(remedy, "or give it a primary key that is not deferrable")
	}
	d.report(connector.Hold, "it has no replica identity, so the log cannot say which row an update or delete changed", strings.Join(remedy, "\n"))
	return catalogKey{}
}

func (d *description) checkAccess() {
	if !d.Visible {
		d.report(connector.Blocker, "the user may not use its schema", fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", ident(d.Schema), d.role))
	}
	if !d.Readable {
		d.report(connector.Blocker, "the user may not read it", fmt.Sprintf("GRANT SELECT ON %s TO %s;", d.quoted(), d.role))
	}
	if d.RowSecurity {
		d.report(connector.Blocker, "row-level security would hide rows from a load", fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", d.role))
	}
}

func (d *description) checkPublishing() {
	for _, part := range d.Storage {
		if !part.Logged {
			d.report(connector.Hold, part.Name+" is unlogged or foreign, so its changes are not in the log",
				fmt.Sprintf("ALTER TABLE %s SET LOGGED;\nor leave it out, with --table or `mode: off`", part.Name))
			return
		}
	}
	virtual := slices.ContainsFunc(d.Columns, func(c catalogColumn) bool { return c.Generated == "v" })
	if virtual && slices.ContainsFunc(d.Storage, func(part catalogStorage) bool { return part.Identity == "f" }) {
		d.report(connector.Hold, "it has a virtual generated column and REPLICA IDENTITY FULL: publishing it would make its updates fail",
			fmt.Sprintf("give it a primary key, then ALTER TABLE %s REPLICA IDENTITY DEFAULT;", d.quoted()))
	}
	// Adding a table that is held to a publication could break it, so that is not advised yet.
	held := slices.ContainsFunc(d.problems, func(p *connector.Problem) bool { return p.Severity == connector.Hold })
	publication := ident(d.plan.Publication)
	if d.PublishesPart {
		d.report(connector.Blocker, "the publication leaves some kinds of change out",
			fmt.Sprintf("ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate');", publication))
	}
	switch {
	case held:
	case d.plan.MadePublication && d.Membership == "":
		if !d.Owned {
			d.report(connector.Blocker, "only its owner, "+d.Owner+", may publish it",
				ownersRoute+fmt.Sprintf("\nor GRANT %s TO %s;", ident(d.Owner), d.role))
		}
	case d.Membership == "":
		d.report(connector.Blocker, "it is not in the publication "+d.plan.Publication,
			fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s;\nor leave it out, with --table or `mode: off`", publication, d.quoted()))
	case d.RowFilter:
		d.report(connector.Blocker, "the publication filters its rows, so the others would never change in the copy",
			fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE %s; ALTER PUBLICATION %[1]s ADD TABLE %[2]s;", publication, d.quoted()))
	case d.Partitioned && !d.PublishedAsRoot:
		d.report(connector.Blocker, "the publication sends its partitions as separate tables",
			fmt.Sprintf("ALTER PUBLICATION %s SET (publish_via_partition_root = true);", publication))
	}
}
