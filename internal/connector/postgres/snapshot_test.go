package postgres

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

// A snapshot has 64-bit ids, and the log only their low halves.
func TestSnapshotSeesAcrossWraparound(t *testing.T) {
	for _, next := range []int64{5<<32 + 1000, 5<<32 + 1<<31 + 5, 6<<32 - 5, 6<<32 + 5} {
		s := parseSnapshot(fmt.Sprint(next), fmt.Sprint(next-20, next-2))
		for distance, seen := range map[int64]bool{
			-2_000_000_000: true, -21: true, -20: false, -10: true, -2: false, -1: true, 0: false, 10: false, 2_000_000_000: false,
		} {
			require.Equal(t, seen, s.Sees(change.TxnID(uint32(next+distance))), "%d from %d", distance, next)
		}
	}
}
