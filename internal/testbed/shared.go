package testbed

import "sync"

var shared = struct {
	sync.Mutex
	servers map[any]interface{ Close() }
}{servers: map[any]interface{ Close() }{}}

// Shared returns a server that the tests of one package have in common, each in a NewDatabase.
// Their TestMain calls CloseShared.
func Shared(version Version) (*Postgres, error) {
	settings := []string{"max_slot_wal_keep_size = 4GB", "max_replication_slots = 200"}
	return share(version, StartPostgres, Options{Version: version, Settings: settings})
}

// SharedMySQL is Shared for MySQL or MariaDB.
func SharedMySQL(mariaDB bool) (*MySQL, error) {
	type kind bool
	return share(kind(mariaDB), StartMySQL, MySQLOptions{MariaDB: mariaDB})
}

// SharedMongoDB is Shared for MongoDB.
func SharedMongoDB(standalone bool) (*MongoDB, error) {
	type kind bool
	return share(kind(standalone), StartMongoDB, MongoDBOptions{Standalone: standalone})
}

func share[S interface{ Close() }, O any](kind any, start func(O) (S, error), options O) (S, error) {
	shared.Lock()
	defer shared.Unlock()
	if running, ok := shared.servers[kind]; ok {
		return running.(S), nil
	}
	started, err := start(options)
	if err == nil {
		shared.servers[kind] = started
	}
	return started, err
}

// CloseShared closes the shared servers.
func CloseShared() {
	shared.Lock()
	defer shared.Unlock()
	for _, running := range shared.servers {
		running.Close()
	}
	clear(shared.servers)
}
