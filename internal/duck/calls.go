package duck

import (
	"slices"
	"strings"
)

// Call is one call of a function in some SQL.
type Call struct {
	// Start and End are its place in the text, in bytes.
	Start, End int
	// Arguments are as they were written. Literal is the first one's value, if it is one quoted string.
	Arguments []string
	Literal   string
}

// Calls finds, in order, the calls of a table function that are not inside another of them.
func (s *Sandbox) Calls(sql, function string) (calls []Call, err error) {
	if err := checkText(sql); err != nil {
		return nil, err
	}
	tokens, err := s.tokens(sql)
	if err != nil {
		return nil, err
	}
	for i := 1; i+1 < len(tokens); i++ {
		if FoldName(tokens[i].word) != function || tokens[i+1].word != "(" || !slices.Contains([]string{"from", "join", ",", "(", "lateral"}, FoldName(tokens[i-1].word)) {
			continue
		}
		call, from := Call{Start: tokens[i].start}, tokens[i+1].start+1
		for depth := 0; call.End == 0 && i+1 < len(tokens); {
			i++
			t := tokens[i]
			if depth += nestingStep(t); depth == 0 || depth == 1 && t.word == "," {
				call.Arguments, from = append(call.Arguments, sql[from:t.start]), t.start+1
			}
			if depth == 0 {
				call.End = t.start + 1
			}
		}
		if call.End == 0 {
			break // the parser says what is missing
		}
		if first := strings.TrimSpace(call.Arguments[0]); len(first) > 1 && first[0] == '\'' {
			if text := strings.ReplaceAll(first[1:len(first)-1], "''", "'"); Literal(text) == first {
				call.Literal = text
			}
		}
		calls = append(calls, call)
	}
	return calls, nil
}
