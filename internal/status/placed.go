package status

import "logwake/internal/change"

// Placed is the state of a table together with its name in a replica.
type Placed struct {
	At change.TableName
	Table
}
