package pgvalue

import (
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

const userTypes = `
	SET search_path = public;
	CREATE EXTENSION citext;
	CREATE EXTENSION hstore;
	CREATE TYPE mood AS ENUM ('sad', 'so "so"');
	CREATE TYPE moods AS RANGE (subtype = mood, multirange_type_name = many_moods);
	CREATE DOMAIN price AS numeric(6,2);
	CREATE DOMAIN cheap AS price CHECK (VALUE < 10);
	CREATE DOMAIN grid AS int[][];
	CREATE DOMAIN frame AS box;
	CREATE TYPE item AS (name text, gone int, cost cheap, mood mood, tags text[]);
	ALTER TYPE item DROP ATTRIBUTE gone;
	CREATE TYPE basket AS (items item[], total numeric);
	CREATE TYPE single AS (a text);
	CREATE TYPE place AS (at point);
	CREATE TYPE hollow AS ();
	CREATE TYPE clash AS (a mood, "A" int);
	CREATE TYPE accents AS ("é" int, "É" int);
	CREATE TABLE person (id int, born date)`

func TestUserTypes(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		s.exec(t, userTypes)
		for _, test := range []struct {
			declaration string
			binary      bool
			value       string
		}{
			{"citext", bothForms, "Ab"},
			{"hstore", textOnly, `"a"=>"b"`},
			{"mood[]", bothForms, `{sad,"so \"so\""} => [sad|so "so"]`},
			{"many_moods", textOnly, "{[sad,)}"},
			{"cheap", bothForms, "1.5 => 150e-2"},
			{"cheap[]", bothForms, "{1.5} => [150e-2]"},
			{"int[][]", bothForms, "{} => []"},
			{"grid", bothForms, "{{1,2},{3,NULL}} => [[1|2]|[3|∅]]"},
			{"grid[]", bothForms, `{"{{1},{2}}",NULL,"{}"} => [[[1]|[2]]|∅|[]]`},
			{"frame[]", textOnly, "{(1,1),(0,0);(2,2),(0,0)} => [(1,1),(0,0)|(2,2),(0,0)]"},
			{"item", bothForms, `("a ""b"" \\",2,sad,"{x,""y z""}") => <a "b" \|200e-2|sad|[x|y z]>`},
			{"item", bothForms, "(,,,) => <∅|∅|∅|∅>"},
			{"basket", bothForms, `("{""(a,1,,{})"",NULL}",0.250) => <[<a|100e-2|∅|[]>|∅]|25e-2>`},
			{"single", bothForms, "() => <∅>"},
			{"single", bothForms, `("") => <>`},
			{"single", bothForms, "(NULL) => <NULL>"},
			{"place", textOnly, `("(1,2)") => <(1,2)>`},
			{"hollow", textOnly, "()"},
			{"clash", textOnly, "(sad,1)"},
			{"accents", bothForms, "(1,2) => <1|2>"},
			{"person", bothForms, "(1,1970-01-03) => <1|2>"},
		} {
			c := s.column(t, test.declaration)
			require.Equal(t, test.binary, c.decoder().Binary != nil, test.declaration)
			literal, want := splitCase(test.value)
			c.requireReads(t, literal, want)
		}
	})
}

func TestCompositeThatChangedAfterItsPlanIsRefused(t *testing.T) {
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		s.exec(t, userTypes)
		c := s.column(t, "single")
		s.exec(t, "ALTER TYPE single ADD ATTRIBUTE b int")
		c.requireRefuses(t, "(a,1)", errAttributes)
	})
}

func TestDrift(t *testing.T) {
	const (
		rename  = "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'"
		renamed = `label "sad" of enum mood was renamed to "blue"`
		changed = "the attributes of type item changed"
	)
	eachServer(t, "UTF8", func(t *testing.T, s *source) {
		s.exec(t, userTypes)
		for _, test := range []struct{ declaration, ddl, want string }{
			{"mood", "ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad'", ""},
			{"basket", "ALTER TYPE mood RENAME TO feeling", ""},
			{"mood", "ALTER TABLE probe ALTER v TYPE text", ""},
			{"mood", rename, renamed},
			{"basket[]", rename, renamed},
			{"moods", rename, renamed},
			{"many_moods", rename, renamed},
			{"clash", rename, renamed},
			{"basket", "ALTER TYPE item ADD ATTRIBUTE more int", changed},
			{"item", "ALTER TYPE item RENAME ATTRIBUTE name TO title", changed},
			{"item[]", "ALTER TYPE item DROP ATTRIBUTE tags, ADD ATTRIBUTE tags text[]", changed},
		} {
			s.exec(t, "BEGIN")
			before := s.column(t, test.declaration).typ
			s.exec(t, test.ddl)
			require.Equal(t, test.want, before.Drift(s.describe(t)), "%s after %s", test.declaration, test.ddl)
			s.exec(t, "ROLLBACK")
		}
	})
}

func TestUnknownTypeIsText(t *testing.T) {
	unknown := new(Catalog).Resolve(99999, -1, 0)
	require.Equal(t, change.Text, unknown.Natural(Database{}).Kind)
	require.Nil(t, NewDecoder(unknown, change.Type{Kind: change.Text}, Database{}).Binary)
}
