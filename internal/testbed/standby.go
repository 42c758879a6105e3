package testbed

import (
	"strconv"
	"strings"
)

// StartStandby copies the server, and starts the copy as its standby through a physical slot named standby.
func (pg *Postgres) StartStandby(settings ...string) (*Postgres, error) {
	standby := newPostgres(pg.Installation)
	if err := standby.launch(func() error { return standby.copyFrom(pg, settings) }, standby.Start); err != nil {
		return nil, err
	}
	return standby, nil
}

func (pg *Postgres) copyFrom(primary *Postgres, settings []string) error {
	url := primary.URL("postgres", "postgres")
	if err := pg.run("pg_basebackup", "--dbname="+url, "--pgdata=data", "--checkpoint=fast", "--no-sync", "--create-slot", "--slot=standby"); err != nil {
		return err
	}
	settings = append(settings, "port = "+strconv.Itoa(pg.Port), "primary_conninfo = '"+url+"'", "primary_slot_name = standby", "hot_standby_feedback = on")
	if err := pg.write("data/postgresql.auto.conf", []byte(strings.Join(settings, "\n")+"\n")); err != nil {
		return err
	}
	return pg.write("data/standby.signal", nil)
}
