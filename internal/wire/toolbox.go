package wire

import "context"

// Toolbox is the merged tools as one caller has them, for an entrance that speaks no MCP.
// Its methods may be used from several goroutines.
type Toolbox interface {
	// Tools is what tools/list would give, less the tools that are only for apps.
	Tools(ctx context.Context) (*Listing, error)
	// Call runs a tool to its end, and checks the arguments against its schema. They are text
	// as a model wrote it; none stands for {}. Every failure is a result with isError, and on record.
	Call(ctx context.Context, name, arguments string) Object
}
