package testbed

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// restart crashes a server and then stops it, and checks it each time that it is back.
func restart(t *testing.T, s *server, check func() error) {
	for _, end := range []func(){s.Crash, s.Stop} {
		end()
		require.NoError(t, s.Start())
		require.NoError(t, check())
	}
}

func TestPostgresKeepsItsData(t *testing.T) {
	t.Parallel()
	pg, err := StartPostgres(Options{})
	require.NoError(t, err)
	defer pg.Close()
	name, err := pg.NewDatabase(t.Context(), "")
	require.NoError(t, err)
	restart(t, &pg.server, func() error { return pg.Exec(t.Context(), name, "SELECT") })
}

func TestMySQLKeepsItsData(t *testing.T) {
	t.Parallel()
	for client, mariaDB := range map[string]bool{"mysql": false, "mariadb": true} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			my, err := StartMySQL(MySQLOptions{MariaDB: mariaDB})
			require.NoError(t, err)
			defer my.Close()
			name, err := my.NewDatabase(t.Context())
			require.NoError(t, err)
			asUser := func(sql string) error {
				return my.run(client, "--no-defaults", "--host=127.0.0.1", fmt.Sprint("--port=", my.Port), "--user="+name, "--password="+Password, "--execute="+sql, name)
			}
			require.NoError(t, asUser("CREATE TABLE t (id int)"))
			require.ErrorContains(t, asUser("CREATE DATABASE other"), "denied")
			restart(t, &my.server, func() error { return asUser("SELECT * FROM t") })
		})
	}
}

func TestMongoDBKeepsItsData(t *testing.T) {
	t.Parallel()
	for kind, standalone := range map[string]bool{"replica set": false, "standalone": true} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			m, err := StartMongoDB(MongoDBOptions{Standalone: standalone})
			require.NoError(t, err)
			defer m.Close()
			name, err := m.NewDatabase(t.Context())
			require.NoError(t, err)
			require.NoError(t, withMongoDB(m.URL(name), func(client *mongo.Client) error {
				_, err := client.Database("other").Collection("c").InsertOne(t.Context(), bson.M{})
				require.ErrorContains(t, err, "not authorized")
				durable := options.Collection().SetWriteConcern(writeconcern.Journaled())
				_, err = client.Database(name).Collection("c", durable).InsertOne(t.Context(), bson.M{})
				return err
			}))
			restart(t, &m.server, func() error {
				return withMongoDB(m.URL(name), func(client *mongo.Client) error {
					return client.Database(name).Collection("c").FindOne(t.Context(), bson.M{}).Err()
				})
			})
		})
	}
}
