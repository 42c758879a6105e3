package testbed

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// StartStandby copies the server, and starts the copy as its standby through a physical slot named standby.
func (pg *Postgres) StartStandby(settings ...string) (standby *Postgres, err error) {
	standby = &Postgres{Installation: pg.Installation, owner: pg.owner}
	if standby.dir, err = os.MkdirTemp("", "logwake-postgres-"); err != nil {
		return nil, err
	}
	if err = standby.copyFrom(pg, settings); err == nil {
		err = standby.Start()
	}
	if err != nil {
		standby.Close()
		return nil, err
	}
	return standby, nil
}

func (pg *Postgres) copyFrom(primary *Postgres, settings []string) (err error) {
	if pg.Port, err = FreePort(); err != nil {
		return err
	}
	if err := pg.own(pg.dir); err != nil {
		return err
	}
	url := primary.URL("postgres", "postgres")
	backup := pg.Command("pg_basebackup", "--dbname="+url, "--pgdata=data", "--checkpoint=fast", "--no-sync", "--create-slot", "--slot=standby")
	if output, err := backup.CombinedOutput(); err != nil {
		return fmt.Errorf("pg_basebackup: %w\n%s", err, output)
	}
	settings = append(settings, "port = "+strconv.Itoa(pg.Port), "primary_conninfo = '"+url+"'", "primary_slot_name = standby", "hot_standby_feedback = on")
	if err := pg.write("data/postgresql.auto.conf", []byte(strings.Join(settings, "\n")+"\n")); err != nil {
		return err
	}
	return pg.write("data/standby.signal", nil)
}
