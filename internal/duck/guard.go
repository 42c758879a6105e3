package duck

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ErrRefused marks SQL that is valid but does more than read tables.
var ErrRefused = errors.New("only read-only queries are allowed")

// ErrMalformed marks a statement, or parameters, that cannot be run as given.
var ErrMalformed = errors.New("invalid query")

// Statement is one query that the guard has passed.
type Statement struct {
	// Tables holds each name that the query reads, as written, except those of its own CTEs.
	// The caller must refuse a name that is not a table: DuckDB would try it as a file, and a
	// view hides what it reads.
	Tables [][]string
	// Names has every part of every column reference, and Functions each function that is called, folded.
	Names, Functions []string
	// Star says that the query has a * or COLUMNS somewhere, which stands for columns that it does not name.
	Star bool

	explain string // the EXPLAIN clause, if any
	query   string // has no terminator, so that it can be a subquery
}

// Parse passes sql if it is a single query that only reads, with brackets at most maxNesting deep.
//
// A read-only transaction on a locked-down instance is not enough: there, a COPY inside a CTE can
// overwrite the WAL, json_execute_serialized_sql can commit, and read_blob can read the database.
func (s *Sandbox) Parse(sql string, maxNesting int) (*Statement, error) {
	if err := checkText(sql); err != nil {
		return nil, err
	}
	statement, err := s.split(sql, maxNesting)
	if err != nil {
		return nil, err
	}
	tree, err := s.syntaxTree(statement.query)
	if err != nil {
		return nil, err
	}
	if err := s.learnStoredMacros(); err != nil {
		return nil, err
	}
	inspector := inspector{storedMacros: s.storedMacros}
	if err := inspector.visit(tree, nil); err != nil {
		return nil, err
	}
	slices.SortFunc(inspector.tables, slices.Compare)
	statement.Tables = slices.CompactFunc(inspector.tables, slices.Equal)
	statement.Names, statement.Functions, statement.Star = inspector.names, inspector.functions, inspector.star
	return statement, nil
}

func checkText(sql string) error {
	if !utf8.ValidString(sql) || strings.ContainsRune(sql, 0) {
		return fmt.Errorf("%w: the text must be UTF-8 with no NUL byte", ErrMalformed)
	}
	return nil
}

// explainClause matches lower-case tokens that are each followed by a space.
var explainClause = regexp.MustCompile(`^explain (analy[sz]e |\( ((analy[sz]e|format \w+) (, )?)+\) )?`)

const maxExplainTokens = 16

// split takes off what DuckDB can neither serialise nor nest: EXPLAIN and the terminator.
func (s *Sandbox) split(sql string, maxNesting int) (*Statement, error) {
	sql = strings.TrimRight(sql, "; \t\r\n")
	brackets := strings.Count(sql, "(") + strings.Count(sql, "[") + strings.Count(sql, "{")
	if brackets <= maxNesting && !strings.Contains(sql, ";") && !strings.Contains(FoldName(sql), "explain") {
		return &Statement{query: sql}, nil // the usual case needs no tokens
	}
	tokens, err := s.tokens(sql)
	if err != nil {
		return nil, err
	}
	if nesting(tokens) > maxNesting {
		return nil, fmt.Errorf("%w: brackets are nested more than %d deep", ErrMalformed, maxNesting)
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].word == ";" {
		sql, tokens = sql[:tokens[len(tokens)-1].start], tokens[:len(tokens)-1]
	}
	if slices.ContainsFunc(tokens, func(t token) bool { return t.word == ";" }) {
		return nil, errSeveralStatements
	}
	var opening strings.Builder
	for _, token := range tokens[:min(len(tokens), maxExplainTokens)] {
		opening.WriteString(FoldName(token.word) + " ")
	}
	explain := explainClause.FindString(opening.String())
	if n := strings.Count(explain, " "); n > 0 && n < len(tokens) {
		return &Statement{explain: explain, query: sql[tokens[n].start:]}, nil
	}
	return &Statement{query: sql}, nil
}

var errSeveralStatements = fmt.Errorf("%w: send one statement at a time", ErrMalformed)

type token struct {
	start int // in bytes
	word  string
}

func (s *Sandbox) tokens(sql string) ([]token, error) {
	rows, err := s.conn.Strings(`SELECT byte::VARCHAR, word FROM sql_tokenize($1::VARCHAR) t(byte, kind, word) WHERE kind <> 'COMMENT'`, sql)
	if err != nil {
		return nil, err
	}
	tokens := make([]token, len(rows))
	for i, row := range rows {
		tokens[i].word = row[1]
		if tokens[i].start, err = strconv.Atoi(row[0]); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

func nesting(tokens []token) (deepest int) {
	depth := 0
	for _, token := range tokens {
		depth += nestingStep(token)
		deepest = max(deepest, depth)
	}
	return deepest
}

func nestingStep(t token) int {
	switch t.word {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

func (s *Sandbox) syntaxTree(query string) (any, error) {
	rows, err := s.conn.Strings(`SELECT json_serialize_sql($1::VARCHAR, skip_null := true, skip_empty := true)`, query)
	if err != nil {
		return nil, err
	}
	var parsed struct {
		ErrorType    string `json:"error_type"`
		ErrorMessage string `json:"error_message"`
		Statements   []any  `json:"statements"`
	}
	if err := json.Unmarshal([]byte(rows[0][0]), &parsed); err != nil {
		return nil, fmt.Errorf("%w: it is nested too deeply (%w)", ErrMalformed, err)
	}
	switch {
	case strings.HasPrefix(parsed.ErrorMessage, "Only SELECT"):
		if strings.Contains(FoldName(query), "pivot") {
			return nil, fmt.Errorf("%w, and a PIVOT must list its values: ON column IN (...)", ErrRefused)
		}
		return nil, fmt.Errorf("%w: SELECT, DESCRIBE, SHOW, SUMMARIZE and EXPLAIN", ErrRefused)
	case parsed.ErrorType != "":
		return nil, fmt.Errorf("%w: %s", ErrMalformed, parsed.ErrorMessage)
	case len(parsed.Statements) == 0:
		return nil, fmt.Errorf("%w: it is empty", ErrMalformed)
	case len(parsed.Statements) > 1:
		return nil, errSeveralStatements
	}
	return parsed.Statements[0], nil
}

// learnStoredMacros lists the macros that came with the attached files. Logwake makes none, so the
// list changes only when a file is attached.
func (s *Sandbox) learnStoredMacros() error {
	catalogs := s.db.Catalogs()
	if slices.Equal(catalogs, s.macrosOf) {
		return nil
	}
	rows, err := s.conn.Strings(`SELECT function_name FROM duckdb_functions() WHERE NOT internal`)
	if err != nil {
		return err
	}
	s.macrosOf, s.storedMacros = catalogs, nil
	for _, row := range rows {
		s.storedMacros = append(s.storedMacros, FoldName(row[0]))
	}
	return nil
}

// FoldName returns the form in which DuckDB compares a name: it ignores the case of ASCII letters only.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
