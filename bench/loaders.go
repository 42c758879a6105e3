package main

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/testbed"
)

// changedRows selects what the backlog updated or inserted. A file cannot hold its deletes, so a peer is spared them.
func changedRows(changed bool) string {
	if changed {
		return " WHERE updated_at <> created_at OR id > (SELECT max(id) FROM baseline)"
	}
	return ""
}

func output(command *exec.Cmd) (string, error) {
	text, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, text)
	}
	return strings.TrimSpace(string(text)), nil
}

type mySQL struct {
	server     *testbed.MySQL
	db         *sql.DB
	name, file string
}

func startMySQL(ctx context.Context, _ string) (_ bulkLoader, err error) {
	m := &mySQL{}
	if m.server, err = testbed.StartMySQL(testbed.MySQLOptions{Durable: true}); err != nil {
		return nil, err
	}
	if m.name, err = m.server.NewDatabase(ctx); err == nil {
		m.db, err = m.server.Open(m.name)
	}
	if err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *mySQL) url() string { return m.server.URL(m.name) }
func (m *mySQL) close()      { m.server.Close() }

func (m *mySQL) prepare(ctx context.Context, changed bool) error {
	if err := m.db.QueryRowContext(ctx, "SELECT concat(@@secure_file_priv, '/', ?, '.tsv')", changed).Scan(&m.file); err != nil {
		return err
	}
	_, err := m.db.ExecContext(ctx, fmt.Sprintf("CREATE TABLE IF NOT EXISTS baseline LIKE orders; SELECT * FROM orders %s INTO OUTFILE '%s'", changedRows(changed), m.file))
	return err
}

func (m *mySQL) load(ctx context.Context, changed bool) (string, error) {
	replace := map[bool]string{true: " REPLACE"}[changed]
	_, err := m.db.ExecContext(ctx, fmt.Sprintf("LOAD DATA INFILE '%s'%s INTO TABLE baseline", m.file, replace))
	return "LOAD DATA" + replace, err
}

func (m *mySQL) totals(ctx context.Context) (totals string, err error) {
	err = m.db.QueryRowContext(ctx, totalsAsText).Scan(&totals)
	return totals, err
}

type sqliteFile struct{ folder string }

func startSQLite(_ context.Context, folder string) (bulkLoader, error) {
	_, err := exec.LookPath("sqlite3")
	return sqliteFile{folder}, err
}

func (s sqliteFile) url() string { return "replica.sqlite" }
func (s sqliteFile) close()      {}

func (s sqliteFile) shell(ctx context.Context, file string, commands ...string) (string, error) {
	command := exec.CommandContext(ctx, "sqlite3", append([]string{"-bail", file}, commands...)...)
	command.Dir = s.folder
	return output(command)
}

func (s sqliteFile) prepare(ctx context.Context, changed bool) error {
	if !changed {
		definition, err := s.shell(ctx, s.url(), "SELECT sql FROM sqlite_schema WHERE name = 'orders'")
		if err != nil {
			return err
		}
		if _, err := s.shell(ctx, "baseline.sqlite", "PRAGMA journal_mode = WAL", definition, "ALTER TABLE orders RENAME TO baseline"); err != nil {
			return err
		}
	}
	_, err := s.shell(ctx, s.url(), "ATTACH 'baseline.sqlite' AS second", ".mode csv", ".once rows.csv", "SELECT * FROM orders"+changedRows(changed))
	return err
}

func (s sqliteFile) load(ctx context.Context, changed bool) (string, error) {
	way, commands := ".import", []string{".import --csv rows.csv baseline"}
	if changed {
		way, commands = ".import and REPLACE", []string{
			"CREATE TEMP TABLE changes AS SELECT * FROM baseline LIMIT 0", ".import --csv --schema temp rows.csv changes", "REPLACE INTO baseline SELECT * FROM changes",
		}
	}
	_, err := s.shell(ctx, "baseline.sqlite", append([]string{"PRAGMA synchronous = FULL"}, commands...)...)
	return way, err
}

func (s sqliteFile) totals(ctx context.Context) (string, error) {
	totals, err := s.shell(ctx, s.url(), totalsQuery)
	return strings.ReplaceAll(totals, ".0|", "|"), err
}

type mongoDB struct {
	server *testbed.MongoDB
	db     *mongo.Database
	loaded int64
}

func startMongoDB(ctx context.Context, _ string) (_ bulkLoader, err error) {
	m := &mongoDB{}
	if m.server, err = testbed.StartMongoDB(testbed.MongoDBOptions{Durable: true}); err != nil {
		return nil, err
	}
	var client *mongo.Client
	name, err := m.server.NewDatabase(ctx)
	if err == nil {
		client, err = mongo.Connect(options.Client().ApplyURI(m.server.URL(name)))
	}
	if err != nil {
		m.server.Close()
		return nil, err
	}
	m.db = client.Database(name)
	return m, nil
}

func (m *mongoDB) url() string { return m.server.URL(m.db.Name()) }

func (m *mongoDB) close() {
	_ = m.db.Client().Disconnect(context.Background())
	m.server.Close()
}

func (m *mongoDB) prepare(ctx context.Context, changed bool) (err error) {
	command := m.server.Command("mongodump", "--uri", m.url(), "--collection=orders", "--out=dump")
	if changed {
		command = m.server.Command("mongoexport", "--uri", m.url(), "--collection=orders", "--out=changes.json", "--jsonFormat=canonical", "--query",
			fmt.Sprintf(`{"$or": [{"$expr": {"$ne": ["$updated_at", "$created_at"]}}, {"_id": {"$gt": %d}}]}`, m.loaded))
	} else if m.loaded, err = m.db.Collection("orders").EstimatedDocumentCount(ctx); err != nil {
		return err
	}
	_, err = output(command)
	return err
}

func (m *mongoDB) load(_ context.Context, changed bool) (string, error) {
	way, command := "mongorestore", m.server.Command("mongorestore", "--uri", m.url(), "--collection=baseline", "--numInsertionWorkersPerCollection=4",
		filepath.Join("dump", m.db.Name(), "orders.bson"))
	if changed {
		way, command = "mongoimport --mode=upsert", m.server.Command("mongoimport", "--uri", m.url(), "--collection=baseline", "--mode=upsert", "--file=changes.json")
	}
	_, err := output(command)
	return way, err
}

func (m *mongoDB) totals(ctx context.Context) (string, error) {
	sum := func(value any) bson.M { return bson.M{"$sum": bson.M{"$toLong": value}} }
	cursor, err := m.db.Collection("orders").Aggregate(ctx, bson.A{bson.M{"$group": bson.M{
		"_id": nil, "a": sum(1), "b": sum("$id"), "c": sum(bson.M{"$multiply": bson.A{"$amount", 100}}),
		"d": sum(bson.M{"$strLenCP": bson.M{"$concat": bson.A{"$note", "$status"}}}),
	}}})
	var totals []struct{ A, B, C, D int64 }
	if err == nil {
		err = cursor.All(ctx, &totals)
	}
	if err != nil || len(totals) == 0 {
		return "", err
	}
	return fmt.Sprintf("%d|%d|%d|%d", totals[0].A, totals[0].B, totals[0].C, totals[0].D), nil
}
