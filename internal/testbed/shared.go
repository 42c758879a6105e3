package testbed

import "sync"

var shared = struct {
	sync.Mutex
	servers map[Version]*Postgres
}{servers: map[Version]*Postgres{}}

// Shared returns a server that the tests of one package have in common, each in a NewDatabase.
// Their TestMain calls CloseShared.
func Shared(version Version) (pg *Postgres, err error) {
	shared.Lock()
	defer shared.Unlock()
	if pg = shared.servers[version]; pg == nil {
		settings := []string{"max_slot_wal_keep_size = 4GB", "max_replication_slots = 200"}
		if pg, err = StartPostgres(Options{Version: version, Settings: settings}); err == nil {
			shared.servers[version] = pg
		}
	}
	return pg, err
}

// CloseShared closes the servers that Shared started.
func CloseShared() {
	shared.Lock()
	defer shared.Unlock()
	for _, pg := range shared.servers {
		pg.Close()
	}
	clear(shared.servers)
}
