// Command logwake keeps copies of databases fresh.
package main

import (
	"os"

	"logwake/internal/cli"
	"logwake/internal/connector"
	"logwake/internal/connector/duckdb"
	"logwake/internal/connector/mongodb"
	"logwake/internal/connector/mysql"
	"logwake/internal/connector/postgres"
	"logwake/internal/connector/sqlite"
	"logwake/internal/duck"
)

var connectors = cli.Connectors{
	Sources: connector.Sources{"postgres": postgres.New, "postgresql": postgres.New},
	Destinations: connector.Destinations{
		"postgres": postgres.NewWriter, "postgresql": postgres.NewWriter,
		"mysql": mysql.NewWriter, "mariadb": mysql.NewWriter, "sqlite": sqlite.NewWriter,
		"mongodb": mongodb.NewWriter, "mongodb+srv": mongodb.NewWriter,
	},
	Replica: func(db *duck.DB, path, pipeline string, readOnly bool) cli.Replica {
		return duckdb.New(db, path, pipeline, readOnly)
	},
}

func main() { os.Exit(cli.Run(os.Args[1:], connectors)) }
