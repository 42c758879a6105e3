package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"logwake/internal/change"
	"logwake/internal/connector"
	"logwake/internal/connector/sqlwriter"
)

// needed are granted on the database, since stages have names that nobody knows beforehand.
var needed = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "CREATE TEMPORARY TABLES"}

func (s *session) CheckServer(ctx context.Context) (problems []*connector.Problem, err error) {
	rows, err := sqlwriter.Strings(ctx, s, `SELECT @@read_only + 0, @@log_bin AND @@binlog_format = 'STATEMENT', @@innodb_flush_log_at_trx_commit, CURRENT_USER()`)
	if err != nil {
		return nil, err
	}
	readOnly, byStatement, flush, account := rows[0][0] != "0", rows[0][1] == "1", rows[0][2], rows[0][3]
	if readOnly {
		problems = append(problems, errReadOnly)
	}
	if byStatement {
		problems = append(problems, &connector.Problem{Cause: "the destination's binary log is by statement", Remedy: "SET GLOBAL binlog_format = 'ROW';"})
	}
	if flush == "0" || flush == "2" {
		problems = append(problems, &connector.Problem{
			Severity: connector.Warning, Remedy: "SET GLOBAL innodb_flush_log_at_trx_commit = 1;",
			Cause: "the destination does not sync its commits, so a power cut there can lose changes that the source has let go",
		})
	}
	lacking, err := s.lackingPrivileges(ctx)
	if at := strings.LastIndex(account, "@"); len(lacking) > 0 {
		problems = append(problems, &connector.Problem{
			Cause:  "the destination's user lacks privileges on its database",
			Remedy: fmt.Sprintf("GRANT %s ON %s.* TO %s@%s;", strings.Join(lacking, ", "), quote(s.config.DBName), literal(account[:at]), literal(account[at+1:])),
		})
	}
	return problems, err
}

var grantOnDatabase = regexp.MustCompile("^GRANT (.+?) ON (?:\\*|`((?:[^`]|``)+)`)\\.\\* TO ")

// lackingPrivileges reads SHOW GRANTS, which unlike information_schema has those of the session's roles.
func (s *session) lackingPrivileges(ctx context.Context) ([]string, error) {
	grants, err := sqlwriter.Strings(ctx, s, "SHOW GRANTS")
	lacking := slices.Clone(needed)
	for _, grant := range grants {
		parts := grantOnDatabase.FindStringSubmatch(grant[0])
		if parts == nil {
			continue
		}
		if pattern := strings.ReplaceAll(parts[2], "``", "`"); pattern != "" && pattern != s.config.DBName {
			rows, err := sqlwriter.Strings(ctx, s, "SELECT 1 FROM DUAL WHERE DATABASE() LIKE %s", literal(pattern))
			if err != nil {
				return nil, err
			} else if len(rows) == 0 {
				continue
			}
		}
		granted := strings.Split(parts[1], ", ")
		lacking = slices.DeleteFunc(lacking, func(p string) bool { return granted[0] == "ALL PRIVILEGES" || slices.Contains(granted, p) })
	}
	if err != nil {
		return nil, err
	}
	return lacking, nil
}

func (s *session) Check(ctx context.Context, table *change.Table, has *sqlwriter.Table) ([]*connector.Problem, error) {
	if has == nil {
		return nil, nil
	}
	if engine := has.Native.(tableFacts).engine; engine != "InnoDB" {
		return []*connector.Problem{{
			Cause:  fmt.Sprintf("the destination's table %s has the engine %s, and only InnoDB commits rows together with their position", table.Name, engine),
			Remedy: fmt.Sprintf("ALTER TABLE %s ENGINE = InnoDB;", has.Ref),
		}}, nil
	}
	triggers, err := sqlwriter.Strings(ctx, s,
		"SELECT 1 FROM information_schema.triggers WHERE event_object_schema = DATABASE() AND event_object_table = %s", literal(has.Name.Name))
	return sqlwriter.WarnOfTriggers(table.Name, len(triggers) > 0, ""), err
}
