package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"logwake/internal/query"
	"logwake/internal/testbed"
)

var destinationKinds = []string{"duckdb", "sqlite", "postgres", "mysql", "mariadb", "mongodb", "standalone"}

// destination is an empty place to deliver to, read by its own system's client.
type destination struct {
	kind, url string
	database  string
	server    restartable    // nil for a file
	proxy     *testbed.Proxy // in front of it
	sql       *sql.DB
	mongo     *mongo.Database
	replica   func() *running
}

type restartable interface {
	Start() error
	Stop()
	Crash()
	Close()
}

// openDestination uses a shared server, unless it is to have its own.
func openDestination(kind, dir string, own bool, cleanUp func(func())) (d *destination, err error) {
	d = &destination{kind: kind}
	var port int
	switch kind {
	case "duckdb":
		d.url = "replica.duckdb"
	case "sqlite":
		d.url = filepath.Join(dir, "replica.sqlite")
		d.sql, err = sql.Open("sqlite3", d.url+"?_busy_timeout=30000")
	case "postgres":
		port, err = d.openPostgres(own, cleanUp)
	case "mysql", "mariadb":
		port, err = d.openMySQL(own, cleanUp)
	default:
		port, err = d.openMongoDB(own, cleanUp)
	}
	if err == nil && d.sql != nil {
		cleanUp(func() { d.sql.Close() })
	}
	if err == nil && port != 0 {
		if d.proxy, err = testbed.StartProxy(port); err == nil {
			cleanUp(d.proxy.Close)
			d.url = strings.Replace(d.url, fmt.Sprint(":", port), fmt.Sprint(":", d.proxy.Port), 1)
		}
	}
	return d, err
}

func pickServer[S restartable](d *destination, own bool, cleanUp func(func()), start, shared func() (S, error)) (server S, err error) {
	if !own {
		start = shared
	}
	if server, err = start(); err == nil && own {
		d.server = server
		cleanUp(server.Close)
	}
	return server, err
}

func (d *destination) openPostgres(own bool, cleanUp func(func())) (int, error) {
	server, err := pickServer(d, own, cleanUp,
		func() (*testbed.Postgres, error) { return testbed.StartPostgres(testbed.Options{}) },
		func() (*testbed.Postgres, error) { return testbed.Shared(testbed.Newest) })
	if err == nil {
		d.database, err = server.NewDatabase(context.Background(), "")
	}
	if err != nil {
		return 0, err
	}
	d.url = server.URL(d.database, d.database)
	d.sql, err = sql.Open("pgx", d.url+"?default_query_exec_mode=simple_protocol")
	return server.Port, err
}

func (d *destination) openMySQL(own bool, cleanUp func(func())) (int, error) {
	mariaDB := d.kind == "mariadb"
	server, err := pickServer(d, own, cleanUp,
		func() (*testbed.MySQL, error) { return testbed.StartMySQL(testbed.MySQLOptions{MariaDB: mariaDB}) },
		func() (*testbed.MySQL, error) { return testbed.SharedMySQL(mariaDB) })
	if err == nil {
		d.database, err = server.NewDatabase(context.Background())
	}
	if err != nil {
		return 0, err
	}
	d.url = server.URL(d.database)
	d.sql, err = server.Open(d.database)
	return server.Port, err
}

func (d *destination) openMongoDB(own bool, cleanUp func(func())) (int, error) {
	standalone := d.kind == "standalone"
	server, err := pickServer(d, own, cleanUp,
		func() (*testbed.MongoDB, error) {
			return testbed.StartMongoDB(testbed.MongoDBOptions{Standalone: standalone})
		},
		func() (*testbed.MongoDB, error) { return testbed.SharedMongoDB(standalone) })
	if err == nil {
		d.database, err = server.NewDatabase(context.Background())
	}
	if err != nil {
		return 0, err
	}
	d.url = server.URL(d.database)
	client, err := mongo.Connect(options.Client().ApplyURI(d.url))
	if err == nil {
		d.mongo = client.Database(d.database)
		cleanUp(func() { _ = client.Disconnect(context.Background()) })
	}
	return server.Port, err
}

// run runs SQL and returns its rows; or, on MongoDB, a command written as JSON.
func (d *destination) run(statement string) (rows [][]string, err error) {
	switch {
	case d.mongo != nil:
		var command bson.D
		if err := bson.UnmarshalExtJSON([]byte(statement), false, &command); err != nil {
			return nil, err
		}
		return nil, d.mongo.RunCommand(context.Background(), command).Err()
	case d.sql == nil:
		text, err := d.replica().query(query.Request{SQL: "SELECT 0, coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM (" + statement + ")", Stale: true}, query.CSV)
		if err == nil {
			rows, err = csv.NewReader(strings.NewReader(text)).ReadAll()
		}
		for i, row := range rows {
			rows[i] = plainCells(row[1:])
		}
		return rows[min(len(rows), 1):], err
	case !strings.HasPrefix(statement, "SELECT"):
		_, err := d.sql.Exec(statement)
		return nil, err
	}
	if _, err := os.Stat(d.url); d.kind == "sqlite" && errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	result, err := d.sql.Query(statement)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, _ := result.Columns()
	for result.Next() {
		cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			targets[i] = &cells[i]
		}
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = cell.String; !cell.Valid {
				row[i] = "NULL"
			}
		}
		rows = append(rows, plainCells(row))
	}
	return rows, result.Err()
}

var (
	withFraction = regexp.MustCompile(`^-?\d+\.\d+$`)
	withDate     = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ T]\d\d:`)
)

// plainCells writes what the systems write differently in one way: 1 for true, 1.5 for 1.50, TIME for any timestamp.
func plainCells(row []string) []string {
	for i, cell := range row {
		switch {
		case withFraction.MatchString(cell):
			row[i] = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
		case withDate.MatchString(cell):
			row[i] = "TIME"
		default:
			row[i] = cmp.Or(map[string]string{"true": "1", "false": "0"}[cell], cell)
		}
	}
	return row
}

// rows returns some columns of a table.
func (d *destination) rows(ctx context.Context, table string, columns []string) (rows [][]string, err error) {
	if d.mongo == nil {
		return d.run("SELECT " + strings.Join(columns, ", ") + " FROM " + table)
	}
	if names, err := d.mongo.ListCollectionNames(context.Background(), bson.D{{Key: "name", Value: table}}); err != nil || len(names) == 0 {
		return nil, cmp.Or(err, errors.New("there is no collection "+table))
	}
	cursor, err := d.mongo.Collection(table).Find(ctx, bson.D{})
	if err != nil {
		return nil, err
	}
	var documents []bson.M
	err = cursor.All(ctx, &documents)
	for _, document := range documents {
		row := make([]string, len(columns))
		for i, column := range columns {
			switch value := document[column].(type) {
			case nil:
				row[i] = "NULL"
			case bson.DateTime:
				row[i] = "TIME"
			case bson.Decimal128:
				digits, exponent, _ := value.BigInt()
				exact, _ := new(big.Rat).SetString(fmt.Sprint(digits, "e", exponent))
				row[i] = exact.FloatString(max(-exponent, 0))
			default:
				row[i] = fmt.Sprint(value)
			}
		}
		rows = append(rows, plainCells(row))
	}
	return rows, err
}

// present ranks a history's rows as its users would. The key is the first so many columns.
func (d *destination) present(table string, columns []string, key int) ([][]string, error) {
	rows, err := d.rows(context.Background(), table, slices.Concat(columns, []string{"_op", "_lsn"}))
	lsn := func(row []string) int {
		n, _ := strconv.Atoi(row[len(columns)+1])
		return n
	}
	slices.SortFunc(rows, func(a, b []string) int { return lsn(b) - lsn(a) })
	var current [][]string
	seen := map[string]bool{}
	for i, row := range rows {
		if i > 0 && lsn(row) == lsn(rows[i-1]) {
			return nil, fmt.Errorf("two rows have the _lsn %d", lsn(row))
		}
		if id := strings.Join(row[:key], "|"); !seen[id] {
			if seen[id] = true; row[len(columns)] != "d" {
				current = append(current, row[:len(columns)])
			}
		}
	}
	return current, err
}

func sortedLines(rows [][]string) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "|")
	}
	slices.Sort(lines)
	return lines
}

// sameAsSource compares rows with a query's at the source, whose columns it returns to read them by.
func sameAsSource(source *pgx.Conn, statement string, read func(columns []string) ([][]string, error)) error {
	result := source.PgConn().ExecParams(context.Background(), statement, nil, nil, nil, nil)
	var columns []string
	for _, field := range result.FieldDescriptions() {
		columns = append(columns, field.Name)
	}
	var theirs [][]string
	for result.NextRow() {
		var row []string
		for i, cell := range result.Values() {
			if row = append(row, string(cell)); cell == nil {
				row[i] = "NULL"
			}
		}
		theirs = append(theirs, plainCells(row))
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	ours, err := read(columns)
	if err != nil {
		return err
	}
	return firstDifference(statement, sortedLines(ours), sortedLines(theirs))
}
