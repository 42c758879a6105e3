package postgres

import (
	"math"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/stretchr/testify/require"

	"logwake/internal/change"
)

func FuzzPositionKeepsItsPartsAndOrder(f *testing.F) {
	f.Add(uint64(0), uint64(0), int32(1))
	f.Add(uint64(0xf), uint64(0x10), int32(2))
	f.Add(uint64(1<<32), uint64(1<<32-1), int32(10))
	f.Add(uint64(math.MaxUint64), uint64(1), int32(math.MaxInt32))
	f.Fuzz(func(t *testing.T, lsn, other uint64, timeline int32) {
		position, head := formatPosition(pglogrepl.LSN(lsn), timeline), change.Position(pglogrepl.LSN(other).String())
		require.Equal(t, pglogrepl.LSN(lsn), lsnOf(position))
		require.Equal(t, timeline, timelineOf(position))
		require.Equal(t, lsn >= other, new(Source).Reached(position, head))
	})
}

func FuzzPositionOfAnyText(f *testing.F) {
	for _, seed := range []string{"", "@", "0/16b3748@1", "0/16B3748", "1/@x", "fffffffff/0@99999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		position := change.Position(text)
		rewritten := formatPosition(lsnOf(position), timelineOf(position))
		require.Equal(t, lsnOf(position), lsnOf(rewritten))
		require.Equal(t, text != "", new(Source).Reached(position, rewritten))
	})
}
