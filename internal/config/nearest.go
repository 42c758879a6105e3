package config

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that is spelt most like word, or "" if none is close.
func Nearest(word string, known []string) string {
	length := utf8.RuneCountInString(word)
	// Two edits mend swapped letters, but turn a very short word into any other.
	allowed := min(max(2, length/3), length/2)
	nearest := ""
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance <= allowed {
			nearest, allowed = candidate, distance-1
		}
	}
	return nearest
}
